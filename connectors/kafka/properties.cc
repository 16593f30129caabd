#include "connectors/kafka/properties.h"

#include <librdkafka/rdkafka.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <algorithm>
#include <memory>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/values/regex.h"

namespace millrace::kafka {
namespace {

// clang-format off
constexpr std::pair<std::string_view, std::string_view> kRenamed[] = {
    {"max.request.size", "message.max.bytes"}, {"fetch.max.wait.ms", "fetch.wait.max.ms"},
    {"send.buffer.bytes", "socket.send.buffer.bytes"}, {"receive.buffer.bytes", "socket.receive.buffer.bytes"},
    {"ssl.truststore.certificates", "ssl.ca.pem"}, {"ssl.keystore.key", "ssl.key.pem"},
    {"ssl.keystore.certificate.chain", "ssl.certificate.pem"},
    // librdkafka's own second names, so that each setting has one.
    {"sasl.mechanism", "sasl.mechanisms"}, {"request.required.acks", "acks"}, {"queue.buffering.max.ms", "linger.ms"},
    {"delivery.timeout.ms", "message.timeout.ms"}, {"max.in.flight.requests.per.connection", "max.in.flight"},
    {"max.partition.fetch.bytes", "fetch.message.max.bytes"}};

constexpr std::string_view kJavaTuning[] = {
    "max.poll.records", "max.poll.interval.ms", "max.block.ms", "key.serializer", "value.serializer",
    "key.deserializer", "value.deserializer", "enable.auto.commit", "auto.commit.interval.ms",
    "partition.assignment.strategy", "client.dns.lookup", "client.id.prefix", "exclude.internal.topics",
    "metric.reporters", "metrics.num.samples", "metrics.sample.window.ms", "metrics.recording.level",
    "metadata.max.idle.ms", "retry.backoff.max.ms", "socket.connection.setup.timeout.max.ms", "zookeeper.connect",
    "register.consumer.metrics", "register.producer.metrics", "commit.offsets.on.checkpoint",
    "partition.discovery.interval.ms", "flink.partition-discovery.interval-millis"};

// The connector's own, and those that run programs or load code.
constexpr std::string_view kClosed[] = {
    "transactional.id", "enable.partition.eof", "enable.auto.offset.store", "auto.commit.enable",
    "delivery.report.only.error", "consume.callback.max.messages", "metadata.broker.list", "test.mock.num.brokers",
    "plugin.library.paths", "sasl.kerberos.kinit.cmd", "ssl.engine.location", "ssl.providers",
    "internal.termination.signal", "log.queue", "enabled_events"};

constexpr std::string_view kStoreKeys[] = {
    "ssl.truststore.location", "ssl.truststore.password", "ssl.truststore.type",
    "ssl.keystore.location", "ssl.keystore.password", "ssl.keystore.type"};
// clang-format on

bool IsIn(const auto& names, std::string_view name) { return std::ranges::find(names, name) != std::end(names); }

void CheckKnown(const std::string& written, const std::string& name, const std::string& value) {
  const std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)> conf(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  char reason[512] = "";
  const rd_kafka_conf_res_t result = rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason, sizeof reason);
  if (result == RD_KAFKA_CONF_OK) return;
  Fail(Fault::kUser, "option 'properties.{}': {}", Excerpt(written), Excerpt(reason, sizeof reason));
}

// `name="value"` in a JAAS entry, whose value may also be in single quotes or none.
std::optional<std::string> JaasValue(const std::string& text, std::string_view name) {
  Regex pairs(R"re(([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+)))re");
  for (bool found = pairs.Find(text); found; found = pairs.FindNext()) {
    if (pairs.Group(1) != name) continue;
    const std::string_view escaped = pairs.Group(2).value_or(pairs.Group(3).value_or(pairs.Group(4).value_or("")));
    std::string value;
    for (size_t i = 0; i < escaped.size(); ++i)
      value += escaped[escaped[i] == '\\' && i + 1 < escaped.size() ? ++i : i];
    return value;
  }
  return std::nullopt;
}

std::string ReadStore(const std::string& option, const std::string& path) {
  CheckOpenToSql(path);
  std::string content = ReadFile(path);
  if (content.starts_with("\xFE\xED\xFE\xED") || content.starts_with("\xCE\xCE\xCE\xCE")) {
    Fail(Fault::kUser,
         "option 'properties.{}': {} is a Java key store. Convert it: keytool -importkeystore -srckeystore {} "
         "-destkeystore store.p12 -deststoretype PKCS12",
         option, path, path);
  }
  return content;
}

bool IsPem(std::string_view content) { return content.find("-----BEGIN ") != std::string_view::npos; }

std::string CertificatesAsPem(const std::string& pkcs12, const std::string& password) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(pkcs12.data());
  const std::unique_ptr<PKCS12, void (*)(PKCS12*)> store(d2i_PKCS12(nullptr, &bytes, std::ssize(pkcs12)), PKCS12_free);
  STACK_OF(X509)* certificates = nullptr;
  if (!store || PKCS12_parse(store.get(), password.c_str(), nullptr, nullptr, &certificates) != 1) {
    Fail(Fault::kUser, "option 'properties.ssl.truststore.location' is neither PEM, nor PKCS#12 with this password");
  }
  const std::unique_ptr<BIO, int (*)(BIO*)> pem(BIO_new(BIO_s_mem()), BIO_free);
  for (int i = 0; i < sk_X509_num(certificates); ++i) PEM_write_bio_X509(pem.get(), sk_X509_value(certificates, i));
  sk_X509_pop_free(certificates, X509_free);
  char* text = nullptr;
  const long size = BIO_get_mem_data(pem.get(), &text);
  if (size == 0) Fail(Fault::kUser, "option 'properties.ssl.truststore.location' holds no certificate");
  return {text, static_cast<size_t>(size)};
}

}  // namespace

Properties::Properties(const sdk::Options& options) {
  const sdk::Options given = options.WithPrefix("properties.");
  for (const auto& [name, value] : given.values()) Add(name, value);
  if (Trim(Get("bootstrap.servers")).empty()) Fail(Fault::kUser, "option 'properties.bootstrap.servers' is empty");
}

void Properties::Add(const std::string& name, const std::string& value) {
  if (IsIn(kClosed, name)) Fail(Fault::kUser, "option 'properties.{}' cannot be set", name);
  if (IsIn(kJavaTuning, name)) return ignored.push_back(name);
  if (name == "sasl.jaas.config") return AddJaas(value);
  if (IsIn(kStoreKeys, name)) return void(stores_[name] = value);
  if (name == "default.api.timeout.ms" || name == "buffer.memory") {
    const int64_t number = ParseWholeNumber(value).value_or(0);
    if (number < 1 || number > INT32_MAX) Fail(Fault::kUser, "option 'properties.{}' must be a positive number", name);
    if (name == "buffer.memory") return Add("queue.buffering.max.kbytes", std::to_string((number + 1023) / 1024));
    timeout_ms = static_cast<int>(number);
    return;
  }
  const auto* renamed = std::ranges::find(kRenamed, name, [](const auto& names) { return names.first; });
  const std::string own_name(renamed == std::end(kRenamed) ? name : renamed->second);
  std::string own_value = value;
  if (name == "ssl.endpoint.identification.algorithm" && value.empty()) own_value = "none";
  if (name == "auto.offset.reset" && EqualsIgnoreCase(value, "none")) own_value = "error";
  if (name.ends_with(".buffer.bytes") && value == "-1") own_value = "0";
  CheckKnown(name, own_name, own_value);
  settings[own_name] = own_value;
}

void Properties::AddJaas(const std::string& text) {
  const std::string_view module = Trim(text).substr(0, Trim(text).find_first_of(" \t\r\n"));
  const std::optional<std::string> user = JaasValue(text, "username");
  const std::optional<std::string> password = JaasValue(text, "password");
  if ((!module.ends_with("PlainLoginModule") && !module.ends_with("ScramLoginModule")) || !user || !password ||
      JaasValue(text, "tokenauth") == "true") {
    Fail(Fault::kUser,
         "option 'properties.sasl.jaas.config' must name PlainLoginModule or ScramLoginModule, with a username and a "
         "password. For Kerberos and OAuth, use librdkafka's 'properties.sasl.kerberos.*' or "
         "'properties.sasl.oauthbearer.*'");
  }
  settings["sasl.username"] = *user;
  settings["sasl.password"] = *password;
}

std::string Properties::Get(const std::string& name, const std::string& otherwise) const {
  const auto found = settings.find(name);
  return found == settings.end() ? otherwise : found->second;
}

Settings Properties::Resolve(Settings defaults) const {
  Settings all = settings;
  for (const auto& [name, value] : all) {
    if (name.ends_with(".location") || name.ends_with(".keytab")) CheckOpenToSql(value);
  }
  Settings stores = stores_;
  if (stores.contains("ssl.truststore.location")) {
    const std::string content = ReadStore("ssl.truststore.location", stores["ssl.truststore.location"]);
    all["ssl.ca.pem"] = IsPem(content) ? content : CertificatesAsPem(content, stores["ssl.truststore.password"]);
  }
  if (stores.contains("ssl.keystore.location")) {
    const std::string path = stores["ssl.keystore.location"];
    if (IsPem(ReadStore("ssl.keystore.location", path))) {
      all["ssl.certificate.location"] = all["ssl.key.location"] = path;
    } else {
      all["ssl.keystore.location"] = path;
      all["ssl.keystore.password"] = stores["ssl.keystore.password"];
    }
  }
  all.merge(defaults);
  all.try_emplace("client.id", "millrace");
  all.try_emplace("socket.keepalive.enable", "true");
  all.try_emplace("socket.nagle.disable", "true");
  all.try_emplace("reconnect.backoff.max.ms", "1000");
  return all;
}

}  // namespace millrace::kafka
