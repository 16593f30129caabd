#include <gmock/gmock.h>

#include "connectors/host/table_description.h"
#include "tests/support/process.h"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;
using Options = std::map<std::string, std::string>;

TEST(SecretOptionsTest, AreResolvedAndNeverShown) {
  const Options shown = RedactOptions({{"password", "sesame"},
                                       {"url", "jdbc:x://me:p@ss@db:1/shop?user=me&password=pw&x=1"},
                                       {"properties.sasl.jaas.config", "x"},
                                       {"api.token", "${secret:api}"},
                                       {"path", "file:///a:b@c"}});
  EXPECT_EQ(shown, (Options{{"password", "******"},
                            {"url", "jdbc:x://me:******@db:1/shop?user=me&password=******&x=1"},
                            {"properties.sasl.jaas.config", "******"},
                            {"api.token", "${secret:api}"},
                            {"path", "file:///a:b@c"}}));

  const TemporaryFolder folder;
  WriteFile(folder.path() + "/from-file", "file value\r\n");
  const auto run = [&](const std::string& option) {
    const Finished finished = RunMillrace({"sql", "-e",
                                           "CREATE TABLE t (v STRING) WITH ('connector' = 'faker', 'number-of-rows' = "
                                           "'1', 'fields.v.expression' = 'x');" +
                                               ("SELECT * FROM t /*+ OPTIONS(" + option + ") */")},
                                          {{"MILLRACE_SECRET_FROM_ENV", "env value"},
                                           {"MILLRACE_SECRETS_DIR", folder.path()},
                                           {"ORDINARY", "ordinary value"}});
    return finished.output + finished.errors;
  };
  EXPECT_THAT(run("'fields.v.expression' = '${secret:from-env}, ${secret:from-file}'"),
              HasSubstr("env value, file value "));
  EXPECT_THAT(run("'rows-per-second' = '${secret:from-env}'"), HasSubstr("not '******'"));
  EXPECT_THAT(run("'fields.v.expression' = '${secret:ORDINARY}'"), HasSubstr("there is no secret 'ORDINARY'"));
  EXPECT_THAT(run("'fields.v.expression' = '${secret:../x}'"), HasSubstr("a secret's name has"));
  const std::string read = "CREATE TABLE t (v STRING) WITH ('connector' = 'filesystem', 'format' = 'raw', 'path' = '" +
                           folder.path() + "'); SELECT * FROM t";
  EXPECT_THAT(RunMillrace({"sql", "-e", read}, {{"MILLRACE_SECRETS_DIR", folder.path()}}).errors,
              HasSubstr("closed to SQL"));
}

}  // namespace
}  // namespace millrace::testing
