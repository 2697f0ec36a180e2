//! OpenBLAS's `sgemm`, as NumPy ships it. `PYTHON` names an interpreter that has NumPy; the default is `python3`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

/// Multiplies once for each line that it reads, and prints the CPU time.
const SCRIPT: &str = "
import sys, time, numpy
m, n, k = map(int, sys.argv[1:])
a, b, c = (numpy.random.rand(*shape).astype('f') for shape in [(m, k), (k, n), (m, n)])
for _ in sys.stdin:
    started = time.process_time()
    numpy.matmul(a, b, out=c)
    print(time.process_time() - started, flush=True)
";

pub struct Sgemm {
    python: Child,
    answers: BufReader<ChildStdout>,
}

impl Sgemm {
    pub fn new(shape: [usize; 3], threads: usize) -> Self {
        let mut command = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()));
        command.args(["-c", SCRIPT]).args(shape.map(|size| size.to_string()));
        // Its threads would otherwise spin after a product, while the next job is timed.
        command
            .env("OPENBLAS_NUM_THREADS", threads.to_string())
            .env("OPENBLAS_THREAD_TIMEOUT", "4");
        // On a processor that it does not know, it takes kernels of half the speed.
        if catlass_runtime::SimdLevel::best().to_string() == "avx512" {
            command.env("OPENBLAS_CORETYPE", "SkylakeX");
        }
        let mut python = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(python.stdout.take().unwrap()), python }
    }

    /// Gives the CPU time of one product, in seconds.
    pub fn run(&mut self) -> f64 {
        let mut answer = String::new();
        writeln!(self.python.stdin.as_ref().unwrap()).unwrap();
        self.answers.read_line(&mut answer).unwrap();
        answer.trim().parse().expect("this benchmark needs NumPy")
    }
}

impl Drop for Sgemm {
    fn drop(&mut self) {
        self.python.wait().unwrap();
    }
}
