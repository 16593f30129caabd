#include <gmock/gmock.h>
#include <grpcpp/generic/generic_stub.h>

#include "common/base/clock.h"
#include "common/rpc/rpc.h"
#include "jobmanager/server/http_routes.h"
#include "jobmanager/server/logins.h"
#include "proto/services.pb.h"
#include "tests/web/http_client.h"

namespace millrace::testing {
namespace {

// Starts a call of any kind, sends an empty message, and gives the answer's code.
grpc::StatusCode Call(const std::shared_ptr<grpc::Channel>& channel, const std::string& method,
                      const std::string& authorization) {
  grpc::ClientContext context;
  if (!authorization.empty()) context.AddMetadata("authorization", authorization);
  grpc::CompletionQueue queue;
  grpc::GenericStub stub(channel);
  const grpc::Slice nothing("");
  const auto call = stub.PrepareUnaryCall(&context, method, grpc::ByteBuffer(&nothing, 1), &queue);
  grpc::ByteBuffer reply;
  grpc::Status status;
  call->StartCall();
  call->Finish(&reply, &status, nullptr);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  return status.error_code();
}

TEST(TokenTest, EveryRpcRefusesACallWithoutTheToken) {
  TestCluster cluster(1);
  const RpcSecurity security(cluster.token());
  const auto job_manager = security.Connect(cluster.address());
  const auto worker = security.Connect(cluster.api().ListWorkers({}).workers(0).address(), true);
  const auto stranger = RpcSecurity("another token").Connect(cluster.address());
  const auto in_clear = security.Connect(cluster.address(), true);
  const std::string right = "Bearer " + cluster.token();

  const google::protobuf::FileDescriptor& file = *proto::FileChunk::descriptor()->file();
  ASSERT_EQ(file.service_count(), 3);
  for (int index = 0; index < file.service_count(); ++index) {
    const google::protobuf::ServiceDescriptor& service = *file.service(index);
    for (int method = 0; method < service.method_count(); ++method) {
      const std::string path = '/' + service.full_name() + '/' + service.method(method)->name();
      for (const std::string& header : {std::string(), std::string("Bearer "), right + "0", cluster.token()}) {
        EXPECT_EQ(Call(service.name() == "Exchange" ? worker : job_manager, path, header), grpc::UNAUTHENTICATED)
            << path;
      }
    }
  }
  const std::string list = "/millrace.proto.Cluster/ListJobs";
  EXPECT_EQ(Call(job_manager, list, right), grpc::OK);
  EXPECT_EQ(Call(stranger, list, right), grpc::UNAVAILABLE);
  EXPECT_EQ(Call(in_clear, list, right), grpc::UNAVAILABLE);
}

TEST(TokenTest, EveryHttpRouteRefusesARequestWithoutTheToken) {
  TestCluster cluster(1);
  Logins logins(cluster.token());
  const std::string foreign_pass = Logins("another token").LogIn("another token", WallMillis());
  const std::string stale_pass = logins.LogIn(cluster.token(), 0);
  const std::string worker = "http://127.0.0.1:" + std::to_string(cluster.worker(0).http_port);

  std::vector<std::string> open;
  for (const HttpRoute& route : JobManagerRoutes(cluster.api(), logins, {})) {
    SCOPED_TRACE(route.method + ' ' + route.path);
    const auto status_of = [&](const std::string& base, const std::string& authorization) {
      return Curl(base + route.path, {"--request", route.method, "--header", "Authorization:" + authorization}).status;
    };
    if (route.access != HttpAccess::kMonitoring) EXPECT_EQ(status_of(worker, "Bearer " + cluster.token()), 404);
    if (route.access != HttpAccess::kToken) {
      open.push_back(route.path);
      EXPECT_EQ(status_of(UrlOf(cluster), ""), route.path == "/login" ? 401 : 200);
      continue;
    }
    for (const std::string& base : {UrlOf(cluster), UrlOf(cluster) + "/v1"}) {
      for (const std::string& header :
           {std::string(), "Bearer " + cluster.token() + '0', "Bearer " + foreign_pass, "Bearer " + stale_pass}) {
        EXPECT_EQ(status_of(base, header), 401) << header;
      }
      EXPECT_THAT(status_of(base, "Bearer " + cluster.token()), ::testing::AnyOf(200, 400, 404));
    }
  }
  EXPECT_THAT(open, ::testing::UnorderedElementsAre("/healthz", "/readyz", "/metrics", "/discovery", "/", "/app.js",
                                                    "/app.css", "/login"));
  EXPECT_EQ(Curl(UrlOf(cluster) + "/no/such/route").status, 401);
}

}  // namespace
}  // namespace millrace::testing
