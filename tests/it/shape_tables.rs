//! Tables of shapes as benchmarks print them, in each command that reads one.

use serde_json::{Value, json};

use crate::support::Project;
use crate::timing::time_us;
use crate::workloads::problems;

const PLAIN: &str = "dtype: f16";
const W4A16: &str = "{dtype: {a: f16, b: i4, b_zero: f16}, quant: {group: 32}}";
const W8A8: &str = "{dtype: {a: i8, b: i8, c: f16}, epilogue: [col_scale, row_scale]}";
const LIST: &str = "tune r.yaml --shapes s.csv --list";

fn project(recipe: &str, table: &str) -> Project {
    Project::with(&[("r.yaml", recipe), ("s.csv", table)])
}

fn list(recipe: &str, table: &str) -> Value {
    project(recipe, table).json(LIST, 0)
}

#[test]
fn batches_types_and_layouts_are_read_under_their_usual_names() {
    for (table, expected) in [
        ("Batch Count,m,n,k\n3,16,32,64", "3x16x32x64 f16"),
        ("shape,num_batches\n\"(16, 32, 64)\",3", "3x16x32x64 f16"),
        ("B,M,N,K,C\n3,16,32,64,7", "3x16x32x64 f16"),
        ("b,m,n,k,A,B\n3,16,32,64,bf16:row,bf16:column", "3x16x32x64 bf16, B col_major"),
        ("m,n,k,B\n16,32,64,f16:nZ", "16x32x64 f16, B nz"),
        ("m,n,k,A,B,C\n16,32,64,int8:row,int8:zN,int32:row", "16x32x64 i8, B zn"),
        (
            "m,n,k,A,B,C,D\n16,32,64,f16:row,f16:row,void:row,f32:column",
            "16x32x64 f16 × f16 to f32, C col_major",
        ),
        ("m,n,k,transA,transB\n16,32,64,T,N", "16x32x64 f16, A col_major"),
        ("m,n,k,transpose_x1,transpose_x2\n16,32,64,False,TRUE", "16x32x64 f16, B col_major"),
        ("m,n,k,a_t,b_t\n16,32,64,0,1.0", "16x32x64 f16, B col_major"),
        ("m,n,k,layout\n16,32,64,NT", "16x32x64 f16, B col_major"),
        ("m,n,k,layout\n16,32,64,crc", "16x32x64 f16, A col_major, C col_major"),
        ("m,n,k,layout_a,LayoutB\n16,32,64,ColumnMajor,N/A", "16x32x64 f16, A col_major"),
        ("m,n,k,b_format,b_transposed\n16,32,64,nz,0", "16x32x64 f16, B zn"),
        ("m,n,k,weight_format\n16,32,64,FRACTAL_NZ", "16x32x64 f16, B nz"),
        ("m,n,k,in_dtype,out_dtype\n16,32,64,s8,half", "16x32x64 i8 × i8 to f16"),
        ("m,n,k,dtype,weight_dtype\n16,32,64,bf16,int4", "16x32x64 bf16 × i4 to bf16"),
        ("m,n,k,type,bias\n16,32,64,decode,yes", "16x32x64 f16, bias"),
        ("m,n,k,precision\n16,32,64,FP32", "16x32x64 f32"),
        ("m,n,k,gemm_dtype,format\n16,32,64,bfloat16,FRACTAL_NZ", "16x32x64 bf16, B nz"),
        ("m,n,k,is_b_transposed,order_a\n16,32,64,1,col", "16x32x64 f16, A col_major, B col_major"),
        ("m,n,k,transposed,bias\n16,32,64,0,32", "16x32x64 f16, bias"),
    ] {
        assert_eq!(problems(&list(PLAIN, table)), [expected], "{table}");
    }
}

#[test]
fn types_are_read_as_frameworks_print_them() {
    let spellings = [
        ("torch.bfloat16", "bf16"),
        ("np.float16", "f16"),
        ("<class 'numpy.float32'>", "f32"),
        ("dtype('int8')", "i8"),
        ("DT_BF16", "bf16"),
        ("ge::DT_FLOAT", "f32"),
        ("ACL_FLOAT16", "f16"),
        ("cutlass::half_t", "f16"),
        ("bf16_r", "bf16"),
        ("torch.float8_e4m3fn", "f8e4m3"),
    ];
    let rows = spellings.iter().zip(1..).map(|((typed, _), m)| format!("{m},32,64,{typed}\n"));
    let shown = list(PLAIN, &format!("m,n,k,dtype\n{}", String::from_iter(rows)));
    let found = shown["shapes"].as_array().unwrap().iter().map(|job| job["dtype"]["a"].as_str());
    assert!(found.eq(spellings.map(|(_, dtype)| Some(dtype))), "{shown:#}");
}

#[test]
fn leading_dimensions_are_pitches_and_tell_a_column_major_table() {
    let shown = list(PLAIN, "m,n,k,trans_a,trans_b,lda,ldb,ldc\n16,32,64,N,T,80,64,32");
    assert_eq!(problems(&shown), ["16x32x64 f16, B col_major"]);
    assert_eq!(shown["shapes"][0]["pitch"], json!({"a": 80}));

    // In BLAS, a matrix that is not transposed has its rows as its leading dimension.
    let header = "[0]:transA,transB,m,n,k,lda,ldb,ldc,ldd,a_type,b_type,c_type,d_type";
    let rows = "T,N,48,32,64,64,64,48,48,f16_r,f16_r,f16_r,f32_r\nN,T,32,32,32,32,32,32,32,,,,";
    let shown = list(PLAIN, &format!("{header}\n{rows}"));
    let expected = [
        "48x32x64 f16 × f16 to f32, B col_major, C col_major",
        "32x32x32 f16, A col_major, C col_major",
    ];
    assert_eq!(problems(&shown), expected);
    assert_eq!(shown["shapes"][0]["pitch"], json!({}));
}

#[test]
fn a_mark_before_three_zeros_is_read_as_the_table_shows_or_else_refused() {
    for (table, m) in [
        ("m,n,k\n48.000,32,64", 48),
        ("m,n,k\n\"48,000\",32,64", 48_000),
        ("m,n,k\n48.000,32,4.096", 48_000),
        ("m,n,k,groups_seen\n48.000,32,64,\"4,0\"", 48),
        ("m;n;k\n48.000;32.000;4096.000", 48),
        ("m;n;k\n48,000;32,000;4096,000", 48),
        ("m;n;k\n48.000;32;64\n1.024;32;64", 48_000),
        ("m;n;k;us\n48.000;32;64;7,5", 48_000),
        ("m\tn\tk\n48,000\t32\t4,096", 48_000),
        ("m|n|k|us\n48.000|32|64|0.125", 48),
        ("m;n;k\n48 000,000;32;64", 48_000),
    ] {
        assert_eq!(list(PLAIN, table)["shapes"][0]["shape"][0], m, "{table}");
    }
    for (table, why) in [
        ("m;n;k\n48.000;32;64", "s.csv:2: `m` is `48.000`, which may mean 48 or 48000"),
        ("m;n;k;cann\n48.000;32;64;8.0", "may mean"),
        ("m\tn\tk\n48,000\t32\t64", "may mean 48000 or 48"),
        ("m,n,k\n48 32,32,64", "must be a whole number"),
    ] {
        project(PLAIN, table).refuses(LIST, why);
    }
    assert_eq!(project(PLAIN, "n,k\n32,64").run(&format!("{LIST} --tokens 4,096")).status, 2);
}

#[test]
fn a_recipe_keeps_its_narrow_types_its_own_c_and_its_layout() {
    for (recipe, cells, expected) in [
        (W4A16, "bf16,", "bf16 × i4 to bf16, quant group 32 with zeros"),
        (W8A8, "bf16,", "i8 × i8 to bf16, col_scale, row_scale"),
        (W8A8, "int8,", "i8 × i8 to f16, col_scale, row_scale"),
        ("dtype: {a: f16, c: f32}", "bf16,", "bf16 × bf16 to f32"),
        ("dtype: hf32", "float32,", "hf32"),
        ("{dtype: f16, layout: {b: nz}}", "bf16,T", "bf16, B nz"),
    ] {
        let expected = [format!("16x32x64 {expected}")];
        let shown = list(recipe, &format!("m,n,k,dtype,trans_b\n16,32,64,{cells}"));
        assert_eq!(problems(&shown), expected);
    }
    let option = project(W4A16, "").json("tune r.yaml --shape 16x32x64 --dtype bf16 --list", 0);
    let types = json!({"a": "bf16", "b": "i4", "c": "bf16", "b_scale": "bf16", "b_zero": "bf16"});
    assert_eq!(option["shapes"][0]["dtype"], types);
    project(W4A16, "").refuses("tune r.yaml --shape 16x32x64 --dtype i8", "f16 × i4 to f16");
}

#[test]
fn a_row_that_contradicts_itself_or_the_recipe_is_refused_with_the_cause() {
    for (recipe, columns, cells, why) in [
        (W4A16, "dtype", "i8", "the type is i8, but the recipe's is f16 × i4 to f16"),
        (W4A16, "dtype_b", "f16", "the type is f16, but"),
        ("dtype: i8", "dtype", "f16", "the type is f16, but the recipe's is i8"),
        (W8A8, "out_dtype", "i32", "but the recipe's is i8 × i8 to f16"),
        ("{dtype: f16, layout: {b: zn}}", "transB", "T", "B is nz, but the recipe's is zn"),
        ("{dtype: f16, layout: row_major}", "transA", "T", "A is col_major, but"),
        (PLAIN, "layout_a", "FRACTAL_NZ", "only B can be"),
        (PLAIN, "layout", "NHWC", "none that gemm has"),
        (PLAIN, "A,B", "f64:row,f64:row", "`A` is `f64:row`"),
        (PLAIN, "A,B", "f16:row,8", "may be the batch or the operand"),
        (PLAIN, "batch,batch_count", "2,3", "`batch_count` is `3`: another column disagrees"),
        (PLAIN, "layout_b,trans_b", "row,T", "another column gives B another layout"),
        (PLAIN, "trans_b", "maybe", "T or N"),
        (PLAIN, "lda", "48", "less than the 64 elements"),
    ] {
        project(recipe, &format!("m,n,k,{columns}\n16,32,64,{cells}")).refuses(LIST, why);
    }
}

#[test]
fn commands_that_cannot_change_a_recipe_time_the_rows_that_describe_it_and_refuse_others() {
    let linear = "{dtype: f16, layout: {b: col_major}}";
    let table =
        |cells| format!("recipe,time_us,m,n,k,batch_count,dtype,transB,bias\nr,9,16,32,64,{cells}");
    let commands = [
        ("profile r.yaml --shapes s.csv --advice none", "/shapes/0/time_us"),
        ("compare r.yaml r.yaml --shapes s.csv", "/shapes/0/new_us"),
        ("calibrate s.csv --report", "/rows/0/before_us"),
    ];
    let expected = time_us(linear, "5x16x32x64");
    for (command, time) in commands {
        let shown = project(linear, &table("5,torch.half,T,0")).json(command, 0);
        assert_eq!(shown.pointer(time).unwrap(), expected, "{command}");
        for (cells, why) in [
            ("5,bf16,T,0", "s.csv:2: the row does not describe the recipe `r`: the type is bf16"),
            ("5,f16,N,0", "B is row_major, but the recipe's is col_major"),
            ("5,f16,T,1", "there is a bias"),
        ] {
            project(linear, &table(cells)).refuses(command, why);
        }
    }
}

#[test]
fn in_folders_a_rows_type_picks_the_recipes_that_are_compared() {
    let project = Project::with(&[
        ("all/half.yaml", PLAIN),
        ("all/brain.yaml", "dtype: bf16"),
        ("s.csv", "m,n,k,dtype\n16,32,64,bf16\n48,32,64,f16"),
        ("other.csv", "m,n,k,dtype\n16,32,64,f32"),
    ]);
    let shown = project.json("compare all all --shapes s.csv", 0);
    let timed = shown["shapes"].as_array().unwrap().iter();
    let timed = Value::from_iter(timed.map(|row| json!([row["new_recipe"], row["shape"][0]])));
    assert_eq!(timed, json!([["brain", 16], ["half", 48]]));
    project.refuses("compare all all --shapes other.csv", "describes no recipe in either folder");
}

#[test]
fn a_column_that_is_not_understood_is_never_passed_over_in_silence() {
    for title in ["transposed", "trans"] {
        project(PLAIN, &format!("m,n,k,{title}\n16,32,64,1")).refuses(LIST, "which operand");
    }
    project(W8A8, "m,n,k,dtype\n16,32,64,int4").refuses(LIST, "but the recipe's is");
    for (title, cell) in [("weight_nz", "1"), ("quant_type", "int8"), ("precision", "W8A8")] {
        let told = project(PLAIN, &format!("m,n,k,{title}\n16,32,64,{cell}")).run(LIST);
        assert!(
            told.status == 0 && told.stderr.contains(&format!("`{title}` is not read")),
            "{told:?}"
        );
    }
    assert!(project(PLAIN, "m,n,k,group_count\n16,32,64,1").run(LIST).stdout.contains("16x32x64"));
}
