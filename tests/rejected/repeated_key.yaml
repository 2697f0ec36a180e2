dtype: f16
buffering: single
Buffering: double
