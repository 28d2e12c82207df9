set confirm off
set sysroot /
set trace-commands on
target remote | ./tracestub - ./demo-crash
tbreak main
continue
record btrace
continue
info record
record function-call-history /cl 1,+20
reverse-stepi
backtrace
set trace-commands off
record stop
kill
