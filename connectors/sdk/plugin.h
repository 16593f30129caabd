// The one header that a plugin includes. It links nothing of Millrace's:
//
//   MILLRACE_PLUGIN(registry) {
//     registry.AddConnector<Ticker>("ticker", "Counts upwards.", {Option::Integer("rows", "How many.").Required()});
//   }
#pragma once

#include <deque>
#include <optional>

#include "bridge.h"

namespace millrace::sdk {
namespace internal {

// The SQL type of a function's parameter or result.
template <typename T>
struct Parameter {
  static constexpr Kind kKind = KindOf<T>();
  static_assert(kKind < Kind::kAsText, "a function takes and gives values of values.h, or optionals of them");
  static std::string SqlType() {
    constexpr const char* kNames[] = {"BOOLEAN", "BIGINT", "DOUBLE",  "DECIMAL(38, 18)",
                                      "STRING",  "DATE",   "TIME(3)", "TIMESTAMP(3)"};
    return kKind == Kind::kInteger && sizeof(T) <= 4 ? "INT" : kNames[static_cast<int>(kKind)];
  }
  static bool Accepts(Value value) { return !value.is_null(); }
  static T Read(Value value) { return value.As<T>(); }
  static void Write(Cell cell, const T& value) { cell.Set(value); }
};
template <typename T>
struct Parameter<std::optional<T>> {
  static std::string SqlType() { return Parameter<T>::SqlType(); }
  static bool Accepts(Value /*value*/) { return true; }
  static std::optional<T> Read(Value value) { return value.is_null() ? std::nullopt : std::optional<T>(value.As<T>()); }
  static void Write(Cell cell, const std::optional<T>& value) {
    if (value) cell.Set(*value);
  }
};

template <typename Result, typename... Args>
class PlainFunction final : public Function {
 public:
  PlainFunction(Table& table, Result (*function)(Args...)) : function_(function) {
    for (size_t i = 0; i < sizeof...(Args); ++i) table.BindKey<Any>(table.columns()[i].name());
    table.Bind<Any>(table.columns()[sizeof...(Args)].name());
  }
  void Call(const MrRows& in, MrRows& out) override { CallEach(in, out, std::index_sequence_for<Args...>()); }

 private:
  template <size_t... kIndex>
  void CallEach(const MrRows& in, MrRows& out, std::index_sequence<kIndex...> /*indices*/) {
    [[maybe_unused]] const MrColumn* arguments = in.columns + MR_FIRST_BOUND_SLOT;
    for (size_t row = 0; row < in.size; ++row) {
      Output(&out).AddRow();
      if (!(Parameter<std::decay_t<Args>>::Accepts(Value(arguments + kIndex, row)) && ...)) continue;
      Parameter<Result>::Write(Cell(&out, out.columns + MR_FIRST_BOUND_SLOT + sizeof...(Args), row),
                               function_(Parameter<std::decay_t<Args>>::Read(Value(arguments + kIndex, row))...));
    }
  }

  Result (*function_)(Args...);
};

}  // namespace internal

class Registry {
 public:
  explicit Registry(MrRegistrar* registrar) : registrar_(registrar) {}

  // `Roles` are a Source, a Lookup and a Sink, or some of them. Each is constructed from a Table&, then `context`.
  // A connector that declares the option "format" gets that format's options checked, and its messages decoded.
  // The same goes for "key.format". With the alias "value.format", a format's options may start with "value.".
  template <typename... Roles, typename... Context>
  void AddConnector(std::string_view name, std::string_view description, const std::vector<Option>& options = {},
                    Context... context) {
    internal::Factories factories;
    ((factories[RoleOf<Roles>()] = FactoryOf<Roles>(context...)), ...);
    Add(MR_CONNECTOR, name, description, options, {}, std::move(factories));
  }

  // Users write the options after the format's name and a dot.
  template <typename F>
  void AddFormat(std::string_view name, std::string_view description, const std::vector<Option>& options = {}) {
    static_assert(std::is_base_of_v<Format, F>);
    Add(MR_FORMAT, name, description, options, {}, {{{}, {}, {}, FactoryOf<F>()}});
  }

  // A scalar function, which several threads may call at once. A NULL argument gives NULL, unless the parameter is a
  // std::optional.
  template <typename Result, typename... Args>
  void AddFunction(std::string_view name, std::string_view description, Result (*function)(Args...)) {
    Add(MR_FUNCTION, name, description, {},
        {internal::Parameter<std::decay_t<Args>>::SqlType()..., internal::Parameter<Result>::SqlType()},
        {{{}, {}, {}, FactoryOf<internal::PlainFunction<Result, Args...>>(function)}});
  }

  // A function that gives any number of rows, for LATERAL TABLE. `F` is a Lookup, which binds its arguments as the keys
  // "1", "2", ... They may be NULL, and may repeat. `result` is such as "word STRING, size INT".
  template <typename F>
  void AddTableFunction(std::string_view name, std::string_view description, std::vector<std::string> parameter_types,
                        const std::string& result) {
    static_assert(std::is_base_of_v<Lookup, F>);
    parameter_types.push_back("ROW<" + result + ">");
    Add(MR_TABLE_FUNCTION, name, description, {}, parameter_types, {{{}, FactoryOf<F>(), {}, {}}});
  }

 private:
  template <typename R>
  static constexpr int RoleOf() {
    static_assert(std::is_base_of_v<Source, R> || std::is_base_of_v<Lookup, R> || std::is_base_of_v<Sink, R>);
    return std::is_base_of_v<Source, R> ? MR_SCAN : (std::is_base_of_v<Lookup, R> ? MR_LOOKUP : MR_SINK);
  }
  template <typename R, typename... Context>
  static internal::Factory FactoryOf(Context... context) {
    return [=](Table& table) -> std::unique_ptr<Role> { return std::make_unique<R>(table, context...); };
  }

  void Add(int32_t kind, std::string_view name, std::string_view description, const std::vector<Option>& options,
           const std::vector<std::string>& signature, internal::Factories factories) {
    std::deque<std::vector<MrText>> lists;
    const auto texts = [&](const std::vector<std::string>& strings) {
      std::vector<MrText>& list = lists.emplace_back();
      for (const std::string& string : strings) list.push_back(ToAbi(string));
      return MrTexts{list.data(), list.size()};
    };
    std::vector<MrOption> declared;
    for (const Option& option : options) {
      declared.push_back({static_cast<int32_t>(option.type), option.required, ToAbi(option.name),
                          ToAbi(option.description), option.has_default ? ToAbi(option.default_value) : MrText{},
                          option.min, option.max, texts(option.choices), texts(option.aliases)});
    }
    MrExtension extension = internal::Calls();
    extension.kind = kind;
    extension.name = ToAbi(name);
    extension.description = ToAbi(description);
    extension.options = declared.data();
    extension.option_count = declared.size();
    extension.signature = texts(signature);
    for (size_t role = 0; role < factories.size(); ++role) extension.roles |= factories[role] ? 1U << role : 0U;
    extension.self = new internal::Factories(std::move(factories));  // Plugins are never unloaded.
    registrar_->add(registrar_, &extension);
  }

  MrRegistrar* registrar_;
};

}  // namespace millrace::sdk

#define MILLRACE_EXPORT extern "C" __attribute__((visibility("default")))

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a parameter's name.
#define MILLRACE_PLUGIN(registry)                                                    \
  static void MillraceRegister(::millrace::sdk::Registry&);                          \
  MILLRACE_EXPORT int32_t millrace_plugin_version() { return MILLRACE_ABI_VERSION; } \
  MILLRACE_EXPORT void millrace_plugin_register(MrRegistrar* registrar) {            \
    try {                                                                            \
      ::millrace::sdk::Registry plugin(registrar);                                   \
      MillraceRegister(plugin);                                                      \
    } catch (const std::exception& error) {                                          \
      registrar->fail(registrar, ::millrace::sdk::ToAbi(error.what()));              \
    }                                                                                \
  }                                                                                  \
  static void MillraceRegister(::millrace::sdk::Registry& registry)
// NOLINTEND(bugprone-macro-parentheses)
