format: 1
dtype: i8
layout: {b: zn}
schedule: {split_k: 2}
buffering: single
templates: {mainloop: own.rs.tera}
