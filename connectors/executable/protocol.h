#pragma once

#include <memory>
#include <optional>

#include "connectors/executable/child_process.h"
#include "connectors/sdk/roles.h"

// What an executable plugin says, one JSON object on a line. docs/connectors-protocol.md defines it.
namespace millrace::executable {

inline constexpr int kProtocolVersion = 1;

struct SourceDeclaration {
  std::string bounded_by;  // An option that ends the table where it is set.
  sdk::Traits traits;
};

struct LookupDeclaration {
  std::vector<std::string> keys;
  int concurrency = 1;
};

struct Declaration {
  Program program;
  std::string name;
  std::string description;
  std::vector<sdk::Option> options;
  std::string columns;  // Empty if it takes any.
  std::optional<SourceDeclaration> source;
  std::optional<LookupDeclaration> lookup;
};

// Reads one kind of reply with each call. An error that the plugin reports is thrown, and so is a malformed reply.
class Replies {
 public:
  explicit Replies(ChildProcess& process);
  ~Replies();

  std::vector<Declaration> ReadDeclarations();
  std::vector<sdk::Split> ReadSplits();
  sdk::Progress ReadRows(sdk::Position& position, sdk::Output& out);
  void ReadMatches(size_t keys, sdk::Matches& out);

 private:
  struct Parser;

  template <typename ReadField>
  void Read(const ReadField& read_field);

  ChildProcess& process_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace millrace::executable
