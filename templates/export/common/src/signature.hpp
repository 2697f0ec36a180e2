// Whether a recipe can serve a call.
#pragma once

#include <string>

#include "recipes.hpp"

namespace ck {

// A hash of what a call computes, apart from its inputs' types. A recipe only serves calls with its own key.
uint64_t key_of(const ck_call& call);

// A reason that allocates nothing until it is put into words.
struct Obstacle {
    explicit operator bool() const { return text != nullptr; }
    std::string in_words() const;

    const char* text = nullptr;
    // What takes the place of a `%` in the text: a name, or else a number.
    const char* name = nullptr;
    size_t number = 0;
};

// Why a recipe does not compute what the call asks for.
Obstacle obstacle_in_key(const Recipe& recipe, const ck_call& call);

// Why a recipe with the call's key cannot take its inputs or its sizes.
Obstacle obstacle_beside_key(const Recipe& recipe, const ck_call& call, const Product& product);

// Whether a call may leave this input out.
bool is_optional(const ck_parameter& parameter, const ck_call& call);

// A tensor of the call that has data, and that the recipe does not take.
const char* unread_input(const Recipe& recipe, const ck_call& call);

}  // namespace ck
