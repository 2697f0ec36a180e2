# A mainloop of our own. Everything else is built in, the vector cores' epilogue too.
dtype: f16
mainloop: abba.rs.tera
epilogue: [bias, gelu]
