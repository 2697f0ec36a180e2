// For a template that chooses between types, buffers or pipes while it runs. Each use of such a value
// branches to code whose types are fixed. No built-in template needs it.
#pragma once

#include "global.h"

namespace ck {

template <class Choice>
struct Chosen {
    bool is_held;
    Choice value;
};

template <class... Choices>
struct OneOf : Chosen<Choices>... {
    template <class Choice>
    CK_HOST_DEVICE constexpr bool is() const
    {
        return this->Chosen<Choice>::is_held;
    }

    template <class Choice>
    CK_HOST_DEVICE constexpr Choice as() const
    {
        return this->Chosen<Choice>::value;
    }

    friend CK_HOST_DEVICE constexpr bool operator==(const OneOf& a, const OneOf& b)
    {
        return ((a.is<Choices>() && b.is<Choices>() && a.as<Choices>() == b.as<Choices>()) || ...);
    }
};

// Each `assign` copies a value to a variable whose type covers more cases, and skips one that does not fit.
template <class To, class From>
CK_HOST_DEVICE constexpr bool assign(To& to, const From& from)
{
    if constexpr (std::is_same_v<To, From>) {
        to = from;
    }
    return std::is_same_v<To, From>;
}

template <TypeId T, Order O>
CK_HOST_DEVICE constexpr bool assign(Global<T, Order::Either>& to, const Global<T, O>& from)
{
    to.at = from.at;
    to.at.is_col_major = from.runs_down();
    return !from.IS_BLOCKED;
}

template <class... Choices, class From>
CK_HOST_DEVICE constexpr bool assign(OneOf<Choices...>& to, const From& from)
{
    return ((to.Chosen<Choices>::is_held = assign(to.Chosen<Choices>::value, from)) || ...);
}

template <class... Choices, class... Given>
CK_HOST_DEVICE constexpr bool assign(OneOf<Choices...>& to, const OneOf<Given...>& from)
{
    return ((from.template is<Given>() && assign(to, from.template as<Given>())) || ...);
}

template <class To, class From, size_t LENGTH>
CK_HOST_DEVICE constexpr bool assign(Array<To, LENGTH>& to, const Array<From, LENGTH>& from)
{
    for (size_t index = 0; index < to.len(); ++index) {
        assign(to[index], from[index]);
    }
    return true;
}

template <class To, class From>
CK_HOST_DEVICE constexpr To widen(const From& from)
{
    To to{};
    assign(to, from);
    return to;
}

}  // namespace ck
