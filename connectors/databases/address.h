#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace millrace::databases {

enum class Product { kPostgres, kMysql, kSqlite };

// Where a database is, and how to log in to it.
struct Address {
  Product product = Product::kPostgres;
  std::string host;
  int port = 0;
  std::string database;  // For SQLite, the file.
  std::string user;
  std::string password;
  int64_t connect_timeout_ms = 30'000;

  // In libpq's words for every product: disable, allow, prefer, require, verify-ca or verify-full.
  std::string tls_mode = "prefer";
  std::string tls_authority_file;
  std::string tls_certificate_file;
  std::string tls_key_file;

  std::string schemas;    // PostgreSQL's search path.
  std::string time_zone;  // In which an instant is a wall-clock time, if not the job's.
  std::string application = "millrace";

  // Takes a property of the Java drivers. Those that only tune a driver are ignored.
  void SetProperty(std::string_view name, const std::string& value);
  // For messages, so without the password.
  std::string ToString() const;
};

// Throws Error(kUser).
Address ParseJdbcUrl(std::string_view url);

}  // namespace millrace::databases
