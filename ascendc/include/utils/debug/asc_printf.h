#pragma once

#include "api/debugging.h"
