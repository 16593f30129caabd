#pragma once

#include "common/http/tls.h"

namespace millrace {

class JobManager;

struct HttpPortOptions {
  std::string data_dir;
  std::string bind;
  int port = 0;
  std::string advertise;  // The host by which users reach it, if that is not `bind`.
  bool uses_tls = true;
  TlsFiles tls;  // Without a certificate it makes its own.
};

struct HttpPort {
  int port;
  std::string url;
  std::string login_link;
  std::string fingerprint;  // Of its own certificate, if users will meet that.
};

// Serves the REST API, the web UI and monitoring until the process ends. Throws Error(kUser).
HttpPort OpenHttpPort(JobManager& job_manager, const std::string& token, const HttpPortOptions& options);

}  // namespace millrace
