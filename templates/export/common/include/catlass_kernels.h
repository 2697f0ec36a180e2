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

/* Two elements of CK_I4 or of CK_F4E2M1 share a byte, the first in its low half. */
typedef enum {
    CK_F16,
    CK_BF16,
    CK_F32,
    CK_HF32,
    CK_F8E4M3,
    CK_F8E5M2,
    CK_I8,
    CK_I32,
    CK_I4,
    CK_F4E2M1,
    CK_E8M0
} ck_dtype;

typedef enum {
    CK_ROW_MAJOR,
    CK_COL_MAJOR,
    CK_ZN, /* Strips 32 bytes wide, with their rows padded to 16. */
    CK_NZ, /* Its transpose: an n x k weight in FRACTAL_NZ, as B. */
    /* An image or a filter is a matrix with a row for each pixel, and a column for each channel. */
    CK_NHWC = CK_ROW_MAJOR,
    CK_NCHW = CK_COL_MAJOR,
    CK_NC1HWC0 = CK_ZN,  /* Its rows are not padded. */
    CK_FRACTAL_Z = CK_NZ /* All filters, as the B of the implicit GEMM. */
} ck_layout;

typedef enum { CK_NO_GROUPS, CK_GROUPS_ALONG_M, CK_GROUPS_ALONG_K } ck_grouping;

/* As a stride: one matrix serves the whole batch, or all groups. */
#define CK_SHARED UINT64_MAX

/* One matrix in device memory, or one for each product of a batch or for each group. */
typedef struct {
    void* data;
    ck_dtype dtype;
    ck_layout layout;
    /* The elements from one row to the next; or from one column, in CK_COL_MAJOR. In CK_ZN and CK_NZ, it is the
     * lines that a strip has room for. 0 means no gaps. */
    uint64_t pitch;
    /* The elements from one matrix to the next. 0 means no gaps; but for a value per row or per column, such as
     * a bias, it means CK_SHARED. */
    uint64_t stride;
} ck_tensor;

typedef struct {
    const char* name;
    ck_tensor tensor;
} ck_input;

/* Each pair is down, then across. A stride or a dilation of 0 means 1. */
typedef struct {
    uint32_t image[2], filter[2], strides[2], dilations[2];
    uint32_t pads[4]; /* Top, left, bottom, right. */
    uint32_t groups;  /* Among which the k channels and the n filters are divided. 0 means 1. */
} ck_window;

/* Attention over `batch` sequences, with m queries, up to n keys, and heads of k elements. A, B and C are q, the
 * transpose of k, and the output, and the input "v" is the values. Each has a matrix for each head of each sequence,
 * so B is CK_COL_MAJOR. Causal queries are the last tokens of their sequence. */
typedef struct {
    uint32_t value_head;      /* The elements in a head of v. 0 means that the call is no attention. */
    uint32_t heads, kv_heads; /* Of q, and of k and v. 0 means 1, and as many as q has. */
    uint32_t is_causal;
    float scale;         /* The factor of the scores. 0 means 1 / sqrt(k). */
    float softcap;       /* 0 means none. */
    const void* lengths; /* On the device, or NULL: each sequence's keys, as int32_t. */

    /* With a `page` of so many keys, k and v have a matrix for each head of each of `cache_pages`. */
    uint32_t page, cache_pages;
    const void* block_table; /* On the device: as many pages for each sequence as hold n keys, as int32_t. */
} ck_attention;

/* C = epilogue(A B), where A is m x k and B is k x n. Start from all zeros. After `swiglu`, C and the inputs of
 * later steps have n / 2 columns. */
typedef struct {
    uint32_t m, n, k;
    uint32_t batch; /* The number of products. 0 means 1. */
    ck_tensor a, b, c;

    const char* epilogue; /* The steps as in a recipe, such as "bias, relu"; or NULL. */
    ck_tensor bias;       /* n values */
    ck_tensor residual;   /* m x n, in C's layout */
    ck_tensor row_scale;  /* m values */
    ck_tensor col_scale;  /* n values */

    /* Along m, each group has its own rows and its own B. Along k, its own part of k and its own C. */
    ck_grouping grouping;
    uint32_t groups;
    const void* group_list; /* On the device: where each group ends, as int32_t. */

    const char* recipe; /* Forces the recipe of this name or file; NULL lets the launcher pick. */
    uint32_t cores;     /* The most cube cores to use; 0 means all. */

    uint32_t has_counts; /* 1 if group_list has each group's size. */
    uint32_t saturates;  /* 1 for `overflow: saturate`. */

    /* B stands for (B - b_zero) * b_scale, with one row of each for group_size rows of B. b_zero may have no data. */
    uint32_t group_size;
    ck_tensor b_scale, b_zero;

    /* For linear_combination: alpha * x + beta * c_in. */
    float alpha, beta;
    ck_tensor c_in;

    /* The inputs of formulas, unless they have the name of a tensor of this struct. */
    const ck_input* inputs;
    size_t input_count;

    /* With a filter, the call is a convolution: A is `batch` images of k channels, B is n filters, and m is
     * not read. */
    ck_window window;

    ck_tensor c_scale;    /* The second output, of `quantize_rows`: m values for each matrix of C. */
    uint32_t list_is_i64; /* 1 if group_list has int64_t. */

    /* a_scale and b_scale have a scale for each block of so many rows and columns of A and of B; or these are 0.
     * For `quant: mx` they are {1, 32} and {32, 1}, and each line of scales runs along k, in whole pairs. */
    uint32_t a_block[2], b_block[2];
    ck_tensor a_scale;

    ck_attention attention;
} ck_call;

typedef enum {
    CK_A,
    CK_B,
    CK_C,
    CK_HALVED_C, /* What is halved follows `swiglu`. */
    CK_SCALES_OF_C,
    CK_LIKE_C,
    CK_LIKE_HALVED_C,
    CK_PER_ROW,
    CK_PER_COLUMN,
    CK_PER_HALVED_COLUMN,
    CK_PER_GROUP_OF_K,
    CK_PER_BLOCK_OF_A,
    CK_PER_BLOCK_OF_B,
    CK_VALUES
} ck_role;

/* One of the tensors that a recipe takes. */
typedef struct {
    const char* name;
    ck_role role;
    ck_dtype dtype;
    ck_layout layout;
} ck_parameter;

typedef struct {
    const char* name;
    const char* file;  /* Its YAML, from the project's folder. */
    const char* soc;   /* The chip that it was written for. */
    ck_call signature; /* What a call must say to get it: no sizes and no data. A convolution's filter is 1 x 1, and
                        * attention has its k. */
    const ck_parameter* parameters; /* A, B, C, its inputs, and any second output. */
    size_t parameter_count;
} ck_recipe;

#pragma GCC visibility push(default)

/* The recipe that would run, and the workspace that it needs. Either output may be NULL. So may the call's
 * data, and the workspace then suffices for any address. */
ck_status ck_select(const ck_call* call, const ck_recipe** recipe, size_t* workspace_bytes);

/* Queues the kernel on an aclrtStream. The workspace is device memory, in use until it is done. */
ck_status ck_launch(const ck_call* call, void* workspace, size_t workspace_bytes, void* stream);

/* The call's tensor of this name: one of its fields or of its `inputs`. NULL if there is none. */
const ck_tensor* ck_tensor_named(const ck_call* call, const char* name);

/* Why this thread's last failed call did, with each recipe's reason. */
const char* ck_last_error(void);

/* The recipes in this build, and then NULL. */
const ck_recipe* ck_recipe_at(size_t index);

/* The device's cube cores; 0 if they cannot be found. */
uint32_t ck_cube_cores(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
