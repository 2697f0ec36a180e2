#ifndef CATLASS_KERNELS_H
#define CATLASS_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    CK_OK,
    CK_INVALID,     /* The call is malformed. */
    CK_UNSUPPORTED, /* No recipe can serve it, or the forced one cannot. */
    CK_DEVICE_ERROR
} ck_status;

typedef enum { CK_F16, CK_BF16, CK_F32, CK_HF32, CK_F8E4M3, CK_F8E5M2, CK_I8, CK_I32 } ck_dtype;

/* CK_ZN is CATLASS's layout::zN: strips 32 bytes wide, with their rows padded to 16.
 * CK_NZ is layout::nZ, its transpose: an n x k weight in FRACTAL_NZ, as B. */
typedef enum { CK_ROW_MAJOR, CK_COL_MAJOR, CK_ZN, CK_NZ } ck_layout;

typedef enum { CK_NO_GROUPS, CK_GROUPS_ALONG_M, CK_GROUPS_ALONG_K } ck_grouping;

/* Device memory, with no gaps between rows or between the matrices of a batch. */
typedef struct {
    void* data;
    ck_dtype dtype;
    ck_layout layout;
} ck_tensor;

/* C = epilogue(A B), where A is m x k and B is k x n. Start from all zeros. */
typedef struct {
    uint32_t m, n, k;
    uint32_t batch; /* 0 means 1. A, B and C each hold this many matrices. */
    ck_tensor a, b, c;

    const char* epilogue; /* The steps as in a recipe, such as "bias, relu"; or NULL. */
    ck_tensor bias;       /* n values */
    ck_tensor residual;   /* m x n, row-major */
    ck_tensor row_scale;  /* m values */
    ck_tensor col_scale;  /* n values */

    /* Along m, each group has its own rows and its own B. Along k, its own part of k and its own C. */
    ck_grouping grouping;
    uint32_t groups;
    const int32_t* group_list; /* On the device: where each group ends. */

    const char* recipe; /* Forces the recipe of this name or file; NULL lets the launcher pick. */
    uint32_t cores;     /* The most cube cores to use; 0 means all. */
} ck_call;

typedef struct {
    const char* name;
    const char* file;  /* Its YAML, from the project's folder. */
    const char* soc;   /* The chip that it was written for. */
    ck_call signature; /* Its types, layouts, epilogue and grouping; no sizes and no data. */
} ck_recipe;

/* The recipe that would run, and the workspace that it needs. Either output may be NULL, and so
   may the call's data. */
ck_status ck_select(const ck_call* call, const ck_recipe** recipe, size_t* workspace_bytes);

/* Queues the kernel on an aclrtStream. The workspace is device memory, in use until it is done. */
ck_status ck_launch(const ck_call* call, void* workspace, size_t workspace_bytes, void* stream);

/* Why this thread's last failed call did, with each recipe's reason. */
const char* ck_last_error(void);

/* The recipes in this build, and then NULL. */
const ck_recipe* ck_recipe_at(size_t index);

/* The device's cube cores; 0 if they cannot be found. */
uint32_t ck_cube_cores(void);

#ifdef __cplusplus
}
#endif

#endif
