#pragma once

#include <string_view>

namespace millrace::generator {

inline constexpr std::string_view kFirstNames[] = {
    "Aisha", "Alice", "Amir",  "Anna", "Ben",  "Carlos", "Chen",  "David", "Elena", "Emma",  "Fatima", "Grace",
    "Hana",  "Ivan",  "James", "Kofi", "Lena", "Liam",   "Lucia", "Maria", "Mei",   "Nadia", "Noah",   "Olga",
    "Omar",  "Pablo", "Priya", "Raj",  "Sara", "Sofia",  "Tom",   "Wei",   "Yuki",  "Zoe"};

inline constexpr std::string_view kLastNames[] = {"Adams", "Costa",    "Garcia", "Haddad", "Ivanov", "Jensen",
                                                  "Kim",   "Kowalski", "Mensah", "Meyer",  "Nguyen", "Okafor",
                                                  "Patel", "Rossi",    "Sato",   "Silva",  "Smith",  "Wang"};

}  // namespace millrace::generator
