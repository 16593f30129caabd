#include "connectors/built_in.h"

namespace millrace {

// Each is defined in its connector's folder.
void RegisterBlackhole(sdk::Registry& registry);
void RegisterDatagen(sdk::Registry& registry);
void RegisterFaker(sdk::Registry& registry);
void RegisterFilesystem(sdk::Registry& registry);
void RegisterHttp(sdk::Registry& registry);
void RegisterJdbc(sdk::Registry& registry);
void RegisterMysqlCdc(sdk::Registry& registry);
void RegisterPostgresCdc(sdk::Registry& registry);
void RegisterKafka(sdk::Registry& registry);
void RegisterPrint(sdk::Registry& registry);
void RegisterSimulations(sdk::Registry& registry);
void RegisterSocket(sdk::Registry& registry);
void RegisterTail(sdk::Registry& registry);
void RegisterUdpLog(sdk::Registry& registry);
void RegisterWebhook(sdk::Registry& registry);
void RegisterWebSocket(sdk::Registry& registry);

void RegisterBuiltInConnectors(sdk::Registry& registry) {
  RegisterBlackhole(registry);
  RegisterDatagen(registry);
  RegisterFaker(registry);
  RegisterFilesystem(registry);
  RegisterHttp(registry);
  RegisterJdbc(registry);
  RegisterMysqlCdc(registry);
  RegisterPostgresCdc(registry);
  RegisterKafka(registry);
  RegisterPrint(registry);
  RegisterSimulations(registry);
  RegisterSocket(registry);
  RegisterTail(registry);
  RegisterUdpLog(registry);
  RegisterWebhook(registry);
  RegisterWebSocket(registry);
}

}  // namespace millrace
