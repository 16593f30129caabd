/* All that passes between the engine and a plugin. The other headers fill it in, so authors need not read it.
 *
 * An engine loads plugins of its own version and of every earlier one. So a later version may add numbers, and fields
 * at the end of MrTable, MrRows, MrExtension and MrRegistrar, and changes nothing else. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MILLRACE_ABI_VERSION 1

#ifdef __cplusplus
extern "C" {
#endif

enum { MR_SCAN, MR_LOOKUP, MR_SINK, MR_CALL };                               /* Roles. */
enum { MR_CONNECTOR, MR_FORMAT, MR_FUNCTION, MR_TABLE_FUNCTION };            /* Kinds of extension. */
enum { MR_BIND_COLUMN, MR_BIND_KEY, MR_BIND_METADATA, MR_BIND_MESSAGE_KEY }; /* What a binding names. */
enum { MR_COUNTER, MR_GAUGE, MR_HISTOGRAM };                                 /* Metrics. */
enum { MR_FAULT_USER, MR_FAULT_DATA, MR_FAULT_EXTERNAL, MR_FAULT_OTHER };    /* Whose fault a failure is. */
/* The first slots of MrRows: a row's message and its key, as bytes; and which input row it answers, as an integer. */
enum { MR_SLOT_MESSAGE, MR_SLOT_MESSAGE_KEY, MR_SLOT_ANSWERS, MR_FIRST_BOUND_SLOT };

typedef struct MrText {
  const char* data;
  size_t size;
} MrText;

typedef struct MrTexts {
  const MrText* items;
  size_t count;
} MrTexts;

/* A name and a SQL type. `type` is a sdk::TypeId. */
typedef struct MrField {
  MrText name;
  int32_t type, precision, scale, nullable;
  const struct MrField* fields;
  size_t field_count;
} MrField;

/* Values by type: a byte for BOOLEAN; int64 for integers, DATE, TIME and intervals; double for FLOAT and DOUBLE;
 * int128 for DECIMAL; two int64 for a timestamp (nanoseconds of the millisecond, then milliseconds); two uint32 for a
 * list (its first element, then how many). A string has a uint32 size, then either up to 12 bytes padded with zeros,
 * or its first 4 bytes and a pointer to all of them. */
typedef struct MrColumn {
  const MrField* field; /* NULL if the query does not use the column. */
  char* values;
  uint8_t* nulls; /* A byte for each value. May be NULL in input. Output starts as NULL values. */
  struct MrColumn* children;
  size_t size, capacity; /* Of a list's elements, in output. */
} MrColumn;

/* Rows encoded back to back, and where each ends. */
typedef struct MrEncoded {
  const char* bytes;
  const size_t* ends;
} MrEncoded;

typedef struct MrRows {
  size_t size, capacity;
  MrColumn* columns; /* One for each slot. */
  uint8_t* changes;  /* A sdk::Change for each row. May be NULL in input. */

  /* Output. The last two calls move the columns' memory, and the free text. */
  char *text_next, *text_end;
  void* engine;
  void (*grow)(struct MrRows*, MrColumn* elements); /* NULL for the rows themselves. */
  void (*add_text)(struct MrRows*, size_t at_least);

  MrEncoded messages, message_keys; /* Input to a sink that has formats for them. */
} MrRows;

typedef struct MrFilter {
  MrText column, comparison, value;
} MrFilter;

typedef struct MrBinding {
  int32_t slot;
  const MrField* field; /* NULL if the table has no such column. */
  int32_t used;
} MrBinding;

/* One use of a table. It outlives the object that is made for it. */
typedef struct MrTable {
  int32_t role;
  MrText name;
  MrTexts options, static_partition; /* Names and values in turn. */
  const MrField* row;
  MrTexts primary_key, partition_keys, lookup_keys;
  const MrFilter* filters;
  size_t filter_count;
  int64_t limit; /* Negative for none. */
  int32_t overwrite, input_changes;
  MrText file_header; /* Set once the object is made. */
  MrText job_id, time_zone;
  int32_t attempt, node, subtask, parallelism;

  void* engine;
  /* `detail` is a metadata key's SQL type, or a column's name in the key format. */
  MrBinding (*bind)(struct MrTable*, int32_t what, MrText name, int32_t value_kind, MrText detail);
  void (*fail)(struct MrTable*, int32_t fault, MrText message);
  void (*measure)(struct MrTable*, int32_t metric, MrText name, double value);
  void (*note)(struct MrTable*, MrText name, MrText text);
  /* 1 if `fd` became readable, 0 once the time has passed, -1 on cancel. Either argument may be -1. */
  int32_t (*wait)(struct MrTable*, int32_t fd, int64_t millis);
  void (*set_trait)(struct MrTable*, MrText name, MrText value); /* Unknown names are ignored. */

  int32_t takes_checkpoints, format_has_changes, listed_before;
} MrTable;

typedef struct MrSplit {
  MrText id, description;
  int64_t size;
} MrSplit;

typedef struct MrPosition {
  int64_t offset;
  MrText cursor;
} MrPosition;

typedef struct MrOption {
  int32_t type, required;
  MrText name, description, default_value; /* No data means no default. */
  int64_t min, max;
  MrTexts choices, aliases;
} MrOption;

/* A function that fails calls MrTable.fail before it returns. What it gives back lives until the object's next call. */
typedef struct MrExtension {
  int32_t kind;
  MrText name, description;
  const MrOption* options;
  size_t option_count;
  uint32_t roles;    /* A bit for each. */
  MrTexts signature; /* A function's parameter types, then its result's: a ROW for a table function. */
  const void* self;

  void* (*create)(const void* self, MrTable*);
  void (*destroy)(void* object);
  void (*verify)(void* object);

  void (*list_splits)(void* object, int32_t parallelism, const MrSplit** splits, size_t* count);
  void (*open)(void* object, const MrSplit*, const MrPosition*);
  void (*read)(void* object, MrRows* out, MrPosition* reached, int32_t* ended);
  void (*read_bytes)(void* object, int64_t offset, char* into, size_t* size);
  void (*commit)(void* object, const MrPosition*); /* From any thread, as is the next. */
  void (*cancel)(void* object);

  void (*map)(void* object, const MrRows* in, MrRows* out); /* A lookup, or a function's calls. */
  void (*transform)(void* object, int32_t encode, MrText in, MrText* out);

  void (*recover)(void* object, MrTexts staged);
  void (*write)(void* object, const MrRows*);
  void (*flush)(void* object);
  void (*stage)(void* object, int64_t checkpoint, int64_t watermark, MrText* staged);
  void (*publish)(void* object, MrText staged);
} MrExtension;

typedef struct MrRegistrar {
  void* engine;
  void (*add)(struct MrRegistrar*, const MrExtension*); /* The engine copies all but what `self` points at. */
  void (*fail)(struct MrRegistrar*, MrText message);
} MrRegistrar;

/* A plugin exports these two. */
typedef int32_t (*MrVersionFunction)(void);       /* millrace_plugin_version */
typedef void (*MrRegisterFunction)(MrRegistrar*); /* millrace_plugin_register */

#ifdef __cplusplus
}
#endif
