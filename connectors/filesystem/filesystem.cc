#include "connectors/filesystem/file_sink.h"
#include "connectors/filesystem/file_source.h"
#include "connectors/sdk/plugin.h"

namespace millrace {

void RegisterFilesystem(sdk::Registry& registry) {
  using sdk::Option;
  registry.AddConnector<filesystem::FileSource, filesystem::FileSink>(
      "filesystem", "Reads a file or the files below a folder, and writes files into a folder.",
      {Option::String("path", "The file or folder, as a path or a file:// URL.").Required(),
       Option::String("format", "The files' format, such as 'json' or 'csv'.").Required(),
       Option::String("partition.default-name",
                      "Stands for NULL and for empty text in the name of a partition's folder.")
           .Default("__DEFAULT_PARTITION__"),
       Option::Duration("source.monitor-interval",
                        "How often to look for new files. Without it the table is read once.")
           .Range(1),
       Option::String("source.path.regex-pattern", "Only files whose whole absolute path matches are read."),
       Option::Size("sink.rolling-policy.file-size", "A part is closed once it has this size.")
           .Default("128mb")
           .Range(1),
       Option::Duration("sink.rolling-policy.rollover-interval",
                        "Keeps a part open across checkpoints until it is this old."),
       Option::Duration("sink.rolling-policy.inactivity-interval",
                        "Keeps a part open across checkpoints until it has had no row for this long."),
       Option::Boolean("auto-compaction",
                       "Gives each partition one writer, so that a checkpoint adds as few files as can be.")
           .Default("false"),
       Option::Size("compaction.file-size", "With 'auto-compaction', the size of a part.").Range(1),
       Option::Boolean("sink.shuffle-by-partition.enable", "Whether all rows of a partition go to one subtask.")
           .Default("false"),
       Option::String("sink.partition-commit.policy.kind",
                      "'success-file' puts a marker into each partition that is complete."),
       Option::String("sink.partition-commit.success-file.name", "The marker's name.").Default("_SUCCESS"),
       Option::Enum("sink.partition-commit.trigger", {"process-time", "partition-time"},
                    "Whether the delay counts on the clock from a partition's first row, or on the watermark from the "
                    "time in its name.")
           .Default("process-time"),
       Option::Duration("sink.partition-commit.delay", "How long after that a partition is complete.").Default("0s"),
       Option::String("sink.partition-commit.watermark-time-zone",
                      "The zone of a partition's time, where the watermark is on a TIMESTAMP_LTZ.")
           .Default("UTC"),
       Option::String("partition.time-extractor.timestamp-pattern",
                      "A partition's time, such as '$dt $hour:00:00'. Without it, the first partition column."),
       Option::String("partition.time-extractor.timestamp-formatter",
                      "The layout of that text, such as 'yyyyMMdd HH'."),
       Option::Enum("partition.time-extractor.kind", {"default"}, "Accepted for Flink's scripts."),
       Option::Duration("sink.rolling-policy.check-interval",
                        "Accepted for Flink's scripts. Parts are checked at each checkpoint."),
       Option::Integer("compaction.parallelism", "Accepted for Flink's scripts."),
       Option::Enum("source.report-statistics", {"NONE", "ALL"}, "Accepted for Flink's scripts.")});
}

}  // namespace millrace
