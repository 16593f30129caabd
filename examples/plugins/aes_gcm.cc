// A format around another. Each message is the Base64 of a 12-byte nonce, the AES-256-GCM ciphertext, and its tag:
//
//   'format' = 'aes-gcm', 'aes-gcm.key' = '${secret:orders-key}', 'aes-gcm.format' = 'json'
#include <millrace/plugin.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

namespace sdk = millrace::sdk;

class AesGcm : public sdk::Format {
 public:
  explicit AesGcm(sdk::Table& table) : key_(FromBase64(table.options().String("key"))) {
    if (key_.size() != 32) throw sdk::InvalidTable("'aes-gcm.key' must be 32 bytes in Base64");
  }

  std::string Unwrap(std::string_view message) override {
    std::string sealed = FromBase64(message);
    if (sealed.size() < kNonce + kTag || !Crypt(sealed, false))
      throw sdk::InvalidData("it is damaged, or has another key");
    return sealed.substr(kNonce, sealed.size() - kNonce - kTag);
  }

  std::string Wrap(std::string_view message) override {
    std::string sealed = std::string(kNonce, '\0').append(message).append(kTag, '\0');
    if (RAND_bytes(Bytes(sealed), kNonce) != 1 || !Crypt(sealed, true)) throw std::runtime_error("cannot encrypt");
    std::string text((sealed.size() + 2) / 3 * 4, '\0');
    EVP_EncodeBlock(Bytes(text), Bytes(sealed), static_cast<int>(sealed.size()));
    return text;
  }

 private:
  static constexpr int kNonce = 12;
  static constexpr int kTag = 16;

  static unsigned char* Bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

  // Empty if it is not Base64.
  static std::string FromBase64(std::string_view given) {
    std::string text(given);
    std::string bytes(text.size(), '\0');
    const int size = EVP_DecodeBlock(Bytes(bytes), Bytes(text), static_cast<int>(text.size()));
    bytes.resize(size <= 0 ? 0 : size - text.ends_with('=') - text.ends_with("=="));
    return bytes;
  }

  // In place, between the nonce and the tag.
  bool Crypt(std::string& sealed, bool encrypt) {
    EVP_CIPHER_CTX* cipher = cipher_.get();
    unsigned char* body = Bytes(sealed) + kNonce;
    const int size = static_cast<int>(sealed.size()) - kNonce - kTag;
    int written = 0;
    return EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), nullptr, Bytes(key_), Bytes(sealed), encrypt) == 1 &&
           EVP_CipherUpdate(cipher, body, &written, body, size) == 1 &&
           (encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, kTag, body + size) == 1) &&
           EVP_CipherFinal_ex(cipher, body + size, &written) == 1 &&
           (!encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, kTag, body + size) == 1);
  }

  std::string key_;
  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> cipher_{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
};

MILLRACE_PLUGIN(registry) {
  registry.AddFormat<AesGcm>("aes-gcm", "Decrypts and encrypts the messages of another format.",
                             {sdk::Option::Secret("key", "32 bytes, in Base64.").Required()});
}
