#include "connectors/http/http_lookup.h"
#include "connectors/http/http_sink.h"
#include "connectors/http/http_source.h"
#include "connectors/sdk/plugin.h"

namespace millrace {

void RegisterHttp(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<http::HttpSource, http::HttpLookup, http::HttpSink>(
      "http", "Reads an HTTP service's pages once or by polling, looks rows up in it, and sends rows to it.",
      http::HttpClient::WithOptions(
          {Option::String("format", "The format of records, such as 'json'.").Required(),
           Option::String("records-path", "Where a JSON answer has its records, such as 'data.items'."),
           Option::Duration("poll-interval", "The pause after the last page. Without it the table ends there.")
               .Range(1),
           Option::Enum("paging", {"none", "link", "next-url", "token", "page", "offset"},
                        "How the next page is found.")
               .Default("none"),
           Option::String("paging.next-path", "Where an answer has the next page's URL or token."),
           Option::String("paging.more-path", "Where an answer has 'true' if more pages follow now."),
           Option::String("paging.parameter", "The query parameter for the token, the page's number or the offset."),
           Option::Integer("paging.first", "The first page's number or offset, if not 1 or 0.").Range(0, INT32_MAX),
           Option::String("cursor.field", "A field of each record that grows, such as an id or an ISO 8601 time."),
           Option::String("cursor.parameter", "The query parameter for the highest value that has been read."),
           Option::String("cursor.start", "Its value for the first request."),
           Option::Enum("lookup-method", {"GET", "POST", "PUT"}, "POST and PUT send the key as a JSON object.")
               .Default("GET"),
           Option::Integer("lookup.concurrency", "How many requests a subtask may have open.")
               .Default("8")
               .Range(1, 256),
           Option::Enum("insert-method", {"POST", "PUT"}, "For a sink.").Default("POST"),
           Option::Enum("sink.framing", {"array", "lines", "single"},
                        "How rows share a request. Without it: an array for JSON, lines for CSV, and else single."),
           Option::Integer("sink.batch.max-rows", "The most rows in a request.").Default("500").Range(1),
           Option::Size("sink.batch.max-bytes", "The largest request, unless one row is larger.")
               .Default("5mb")
               .Range(1)}));
}

}  // namespace millrace
