// The basic API of Ascend C, on catlass-gen's simulator. It is written from the public API reference,
// and is independent of Huawei.
#pragma once

#include "api/arithmetic.h"
#include "api/copies.h"
#include "api/cube.h"
#include "api/debugging.h"
#include "api/fixpipe.h"
#include "api/lacking.h"
#include "api/movement.h"
#include "api/queues.h"
#include "api/reductions.h"
#include "api/selection.h"
#include "api/sync.h"
