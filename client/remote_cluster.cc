#include "client/remote_cluster.h"

#include "common/base/error.h"
#include "common/rpc/rpc.h"
#include "common/rpc/token.h"
#include "proto/services.grpc.pb.h"

namespace millrace {
namespace {

class RemoteCluster final : public ClusterApi {
 public:
  RemoteCluster(const std::string& address, const std::string& token)
      : peer_("the JobManager at " + address),
        security_(token),
        stub_(proto::Cluster::NewStub(security_.Connect(address))) {}

#define MILLRACE_CALL(Method, Request, Reply)                                    \
  proto::Reply Method(const proto::Request& request) override {                  \
    proto::Reply reply;                                                          \
    CheckCall(stub_->Method(security_.NewCall().get(), request, &reply), peer_); \
    return reply;                                                                \
  }
  MILLRACE_CLUSTER_METHODS(MILLRACE_CALL)
#undef MILLRACE_CALL

 private:
  const std::string peer_;
  const RpcSecurity security_;
  const std::unique_ptr<proto::Cluster::Stub> stub_;
};

}  // namespace

std::unique_ptr<ClusterApi> ConnectToCluster(const std::string& address, const std::string& token) {
  if (token.empty()) {
    Fail(Fault::kUser,
         "there is no token for the cluster at {}: set MILLRACE_TOKEN, or copy the JobManager's file to {}", address,
         TokenFile());
  }
  return std::make_unique<RemoteCluster>(address, token);
}

}  // namespace millrace
