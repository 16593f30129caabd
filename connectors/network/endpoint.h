#pragma once

#include <sys/socket.h>

#include <string>

#include "common/base/descriptor.h"
#include "connectors/sdk/table.h"

namespace millrace::network {

// "host:port", with brackets around an IPv6 address.
std::string NameOf(const std::string& host, int64_t port);
std::string NameOf(const sockaddr_storage& address);

// `type` is SOCK_DGRAM or SOCK_STREAM. The socket does not block, and the job's status says where it listens.
Descriptor Listen(const sdk::Table& table, const std::string& host, int64_t port, int type);
// Waits for the connection, until a signal. The socket that it gives does not block.
Descriptor Connect(const std::string& host, int64_t port);

}  // namespace millrace::network
