#include "connectors/formats/protobuf/descriptors.h"

#include <google/protobuf/any.pb.h>
#include <google/protobuf/api.pb.h>
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/duration.pb.h>
#include <google/protobuf/empty.pb.h>
#include <google/protobuf/field_mask.pb.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/timestamp.pb.h>
#include <google/protobuf/wrappers.pb.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "common/base/error.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace millrace::formats {
namespace {

namespace pb = google::protobuf;

// Protobuf's parser recurses without a limit.
constexpr int kMaxDepth = 64;

// Keeps the first fault that the library finds.
struct FirstFault final : pb::io::ErrorCollector, pb::DescriptorPool::ErrorCollector {
  void AddError(int line, int column, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}, column {}: {}", line + 1, column + 1, message);
  }
  void AddError(const std::string& /*file*/, const std::string& element, const pb::Message* /*descriptor*/,
                ErrorLocation /*location*/, const std::string& message) override {
    if (text.empty()) text = fmt::format("{}: {}", element, message);
  }

  std::string text;
};

// The library is linked statically, so it holds only the files whose types are named here.
const pb::FileDescriptor* WellKnownFile(const std::string& name) {
  for (const pb::Descriptor* type : {pb::Any::descriptor(), pb::Api::descriptor(), pb::BoolValue::descriptor(),
                                     pb::Duration::descriptor(), pb::Empty::descriptor(), pb::FieldMask::descriptor(),
                                     pb::FileDescriptorProto::descriptor(), pb::SourceContext::descriptor(),
                                     pb::Struct::descriptor(), pb::Timestamp::descriptor(), pb::Type::descriptor()}) {
    if (type->file()->name() == name) return type->file();
  }
  return nullptr;
}

std::optional<std::string> ReadIfPresent(const std::string& path) {
  constexpr off_t kLargest = 64 << 20;
  CheckOpenToSql(path);
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  if (status.st_size > kLargest) Fail(Fault::kUser, "{} is larger than {} MiB", path, kLargest >> 20);
  return ReadFile(path);
}

void CheckDepth(const std::string& name, const std::string& text) {
  FirstFault ignored;
  pb::io::ArrayInputStream bytes(text.data(), static_cast<int>(text.size()));
  pb::io::Tokenizer tokens(&bytes, &ignored);
  for (int depth = 0; tokens.Next();) {
    depth = std::max(0, depth + (tokens.current().text == "{" ? 1 : tokens.current().text == "}" ? -1 : 0));
    if (depth > kMaxDepth) Fail(Fault::kUser, "{}: definitions are nested more than {} deep", name, kMaxDepth);
  }
}

pb::FileDescriptorProto ParseProto(const std::string& name, const std::string& text) {
  CheckDepth(name, text);
  FirstFault fault;
  pb::io::ArrayInputStream bytes(text.data(), static_cast<int>(text.size()));
  pb::io::Tokenizer tokens(&bytes, &fault);
  pb::compiler::Parser parser;
  parser.RecordErrorsTo(&fault);
  pb::FileDescriptorProto file;
  if (!parser.Parse(&tokens, &file)) Fail(Fault::kUser, "{}, {}", name, Excerpt(fault.text, 300));
  file.set_name(name);
  return file;
}

// Builds files, each after those that it imports.
class Loader {
 public:
  Loader(pb::DescriptorPool& pool, std::vector<std::string> folders) : pool_(pool), folders_(std::move(folders)) {}

  void Offer(const pb::FileDescriptorProto& file) { offered_[file.name()] = file; }

  const pb::FileDescriptor* Build(const std::string& name, int depth = 0) {
    if (const pb::FileDescriptor* built = pool_.FindFileByName(name)) return built;
    if (depth > kMaxDepth) Fail(Fault::kUser, "{} imports itself", name);
    const pb::FileDescriptorProto file = Find(name);
    for (const std::string& import : file.dependency()) Build(import, depth + 1);
    FirstFault fault;
    const pb::FileDescriptor* built = pool_.BuildFileCollectingErrors(file, &fault);
    if (built == nullptr) Fail(Fault::kUser, "{}: {}", name, Excerpt(fault.text, 300));
    return built;
  }

 private:
  pb::FileDescriptorProto Find(const std::string& name) const {
    if (offered_.contains(name)) return offered_.at(name);
    for (const std::string& folder : folders_) {
      if (const std::optional<std::string> text = ReadIfPresent(folder + '/' + name)) return ParseProto(name, *text);
    }
    const pb::FileDescriptor* known = WellKnownFile(name);
    if (known == nullptr) {
      Fail(Fault::kUser, "the import {} is not found. Name its folder in the option 'import-paths'.", Excerpt(name));
    }
    pb::FileDescriptorProto file;
    known->CopyTo(&file);
    return file;
  }

  pb::DescriptorPool& pool_;
  std::vector<std::string> folders_;
  std::map<std::string, pb::FileDescriptorProto> offered_;
};

using MessagesByName = std::map<std::string, const pb::Descriptor*>;

// By their full names, and by those of their Java classes without the file's outer class.
void ListMessages(const pb::Descriptor& message, const std::string& java_scope, MessagesByName& messages) {
  messages[message.full_name()] = &message;
  messages.emplace(java_scope + message.name(), &message);
  for (int i = 0; i < message.nested_type_count(); ++i) {
    ListMessages(*message.nested_type(i), java_scope + message.name() + '.', messages);
  }
}

pb::FileDescriptorSet ReadSchema(const sdk::Options& options, const std::string& option_prefix) {
  if (options.Has("schema") == options.Has("schema-file")) {
    Fail(Fault::kUser,
         "give one of '{0}schema-file', a .proto file or a descriptor set, and '{0}schema', the text of a "
         ".proto file. Java classes are not loaded.",
         option_prefix);
  }
  pb::FileDescriptorSet files;
  if (options.Has("schema")) {
    *files.add_file() = ParseProto("schema.proto", options.String("schema"));
    return files;
  }
  const std::string path = LocalPath(options.String("schema-file"));
  const std::optional<std::string> content = ReadIfPresent(path);
  if (!content) Fail(Fault::kUser, "'{}schema-file' names {}, which is not a file", option_prefix, path);
  if (EqualsIgnoreCase(path.substr(std::min(path.rfind('.'), path.size())), ".proto")) {
    *files.add_file() = ParseProto(path.substr(path.rfind('/') + 1), *content);
  } else if (!files.ParseFromString(*content) || files.file().empty()) {
    Fail(Fault::kUser, "{} is not a descriptor set, and its name does not end in .proto", path);
  }
  return files;
}

}  // namespace

std::shared_ptr<const pb::Descriptor> LoadMessageType(const sdk::Options& options, const std::string& option_prefix) {
  const pb::LogSilencer silencer;  // Of the warning on a file that does not state its syntax.
  const pb::FileDescriptorSet files = ReadSchema(options, option_prefix);
  std::vector<std::string> folders = options.List("import-paths");
  if (options.Has("schema-file")) {
    const std::string path = LocalPath(options.String("schema-file"));
    folders.push_back(path.substr(0, path.rfind('/') + 1) + '.');
  }
  const auto pool = std::make_shared<pb::DescriptorPool>();
  Loader loader(*pool, std::move(folders));
  for (const pb::FileDescriptorProto& file : files.file()) loader.Offer(file);
  MessagesByName messages;
  for (const pb::FileDescriptorProto& file : files.file()) {
    const pb::FileDescriptor& built = *loader.Build(file.name());
    const std::string package = built.options().has_java_package() ? built.options().java_package() : built.package();
    for (int i = 0; i < built.message_type_count(); ++i) {
      ListMessages(*built.message_type(i), package.empty() ? "" : package + '.', messages);
    }
  }

  std::string name = options.String("message-class-name");
  std::string without_outer = name;
  if (const size_t nested = name.find('$'); nested != std::string::npos) {
    without_outer = name.substr(0, name.rfind('.', nested) + 1) + name.substr(nested + 1);
  }
  for (std::string candidate : {name, without_outer}) {
    std::ranges::replace(candidate, '$', '.');
    if (messages.contains(candidate)) return {pool, messages[candidate]};
  }
  std::vector<std::string> names;
  for (const auto& [known, message] : messages) names.push_back(known);
  Fail(Fault::kUser, "'{}message-class-name' is '{}', but the schema's messages are: {}", option_prefix, Excerpt(name),
       Excerpt(Join(names, ", "), 400));
}

}  // namespace millrace::formats
