#pragma once

#include <memory>
#include <string>

#include "connectors/sdk/options.h"

namespace google::protobuf {
class Descriptor;
}

namespace millrace::formats {

// Loads the schema that the options give, and finds the message that they name. Throws Error(kUser).
std::shared_ptr<const google::protobuf::Descriptor> LoadMessageType(const sdk::Options& options,
                                                                    const std::string& option_prefix);

}  // namespace millrace::formats
