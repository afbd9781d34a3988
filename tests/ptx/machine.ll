; The memory of the stand-in GPU. An address is an offset into `memory`.
;
; Time is counted in epochs, and a barrier begins a new one. Each address remembers its last writer and two readers,
; as stamps: epoch * 2048 + 1024 if the access was atomic + the thread's number in its block.

@memory = global ptr null
@spaces = global ptr null ; For each byte: 0 if it is not valid, or 1 global, 2 shared, 3 local.
@readers = global ptr null
@far_readers = global ptr null ; Of the readers that nothing orders after the first, the farthest from it.
@writers = global ptr null
@launch_epoch = global i64 0
@block_epoch = global i64 0
@barrier_epoch = global i64 0 ; Of the last barrier of the whole block.
@epoch = global i64 0
@thread = global i64 0
@memory_bytes = global i64 0
@failure = global i64 0
@failed_line = global i64 0
; Vector clocks: a thread comes after all that a lane of its warp did before this epoch.
@clocks = global [1024 x <32 x i64>] zeroinitializer

define void @ptx_fail(i64 %kind, i64 %line) {
  %old = load i64, ptr @failure
  %is_first = icmp eq i64 %old, 0
  br i1 %is_first, label %note, label %done
note:
  store i64 %kind, ptr @failure
  store i64 %line, ptr @failed_line
  br label %done
done:
  ret void
}

; Time passes with each barrier.
define i64 @ptx_now() {
  %now = load i64, ptr @epoch
  ret i64 %now
}

define zeroext i1 @ptx_failed() {
  %kind = load i64, ptr @failure
  %failed = icmp ne i64 %kind, 0
  ret i1 %failed
}

define internal ptr @cell(ptr %table, i64 %address, i64 %size) {
  %base = load ptr, ptr %table
  %offset = mul i64 %address, %size
  %cell = getelementptr i8, ptr %base, i64 %offset
  ret ptr %cell
}

; Gives the address if it is aligned and valid in the space, of which 0 is any. Otherwise fails, and gives 0.
define i64 @ptx_check(i64 %address, i64 %size, i64 %space, i64 %line) {
  %limit = load i64, ptr @memory_bytes
  %is_inside = icmp ult i64 %address, %limit
  br i1 %is_inside, label %inside, label %invalid
inside:
  %more = sub i64 %size, 1
  %excess = and i64 %address, %more
  %is_aligned = icmp eq i64 %excess, 0
  br i1 %is_aligned, label %aligned, label %misaligned
aligned:
  %first_cell = call ptr @cell(ptr @spaces, i64 %address, i64 1)
  %last_cell = getelementptr i8, ptr %first_cell, i64 %more
  %first = load i8, ptr %first_cell
  %last = load i8, ptr %last_cell
  %wanted = trunc i64 %space to i8
  %is_generic = icmp eq i8 %wanted, 0
  %is_any = icmp ne i8 %first, 0
  %is_wanted = icmp eq i8 %first, %wanted
  %begins_well = select i1 %is_generic, i1 %is_any, i1 %is_wanted
  %ends_well = icmp eq i8 %first, %last
  %is_valid = and i1 %begins_well, %ends_well
  br i1 %is_valid, label %valid, label %invalid
valid:
  ret i64 %address
invalid:
  call void @ptx_fail(i64 1, i64 %line)
  ret i64 0
misaligned:
  call void @ptx_fail(i64 2, i64 %line)
  ret i64 0
}

define internal i64 @stamp() {
  %epoch = load i64, ptr @epoch
  %thread = load i64, ptr @thread
  %high = shl i64 %epoch, 11
  %stamp = or i64 %high, %thread
  ret i64 %stamp
}

; Whether no barrier orders an earlier access before what this thread does now.
define internal i1 @is_unordered(i64 %stamp) alwaysinline {
  %then = lshr i64 %stamp, 11
  %launch = load i64, ptr @launch_epoch
  %before_launch = icmp ult i64 %then, %launch
  br i1 %before_launch, label %ordered, label %in_launch
in_launch:
  %block = load i64, ptr @block_epoch
  %before_block = icmp ult i64 %then, %block
  br i1 %before_block, label %unordered, label %in_block
in_block:
  %barrier = load i64, ptr @barrier_epoch
  %before_barrier = icmp ult i64 %then, %barrier
  %thread = load i64, ptr @thread
  %distance = call i64 @distance(i64 %stamp, i64 %thread)
  %is_own = icmp eq i64 %distance, 0
  %is_settled = or i1 %before_barrier, %is_own
  br i1 %is_settled, label %ordered, label %other_thread
other_thread:
  %is_in_warp = icmp ult i64 %distance, 32
  br i1 %is_in_warp, label %in_warp, label %unordered
in_warp:
  %lane = and i64 %stamp, 31
  %clock = getelementptr [32 x i64], ptr @clocks, i64 %thread, i64 %lane
  %met = load i64, ptr %clock
  %since = icmp uge i64 %then, %met
  ret i1 %since
ordered:
  ret i1 false
unordered:
  ret i1 true
}

define internal i64 @distance(i64 %stamp, i64 %other) {
  %difference = xor i64 %stamp, %other
  %distance = and i64 %difference, 1023
  ret i64 %distance
}

define internal void @expect_ordered(ptr %table, i64 %address, i64 %line) alwaysinline {
  %cell = call ptr @cell(ptr %table, i64 %address, i64 8)
  %stamp = load i64, ptr %cell
  %races = call i1 @is_unordered(i64 %stamp)
  br i1 %races, label %race, label %done
race:
  call void @ptx_fail(i64 3, i64 %line)
  br label %done
done:
  ret void
}

define internal i1 @is_local(i64 %address) {
  %cell = call ptr @cell(ptr @spaces, i64 %address, i64 1)
  %space = load i8, ptr %cell
  %is_local = icmp eq i8 %space, 3
  ret i1 %is_local
}

define ptr @ptx_place(i64 %address) {
  %place = call ptr @cell(ptr @memory, i64 %address, i64 1)
  ret ptr %place
}

define internal ptr @read_word(i64 %address, i64 %line) alwaysinline {
  %is_local = call i1 @is_local(i64 %address)
  br i1 %is_local, label %done, label %read
read:
  call void @expect_ordered(ptr @writers, i64 %address, i64 %line)
  %own = call i64 @stamp()
  %cell = call ptr @cell(ptr @readers, i64 %address, i64 8)
  %reader = load i64, ptr %cell
  %keeps_reader = call i1 @is_unordered(i64 %reader)
  br i1 %keeps_reader, label %second, label %note
second:
  %far_cell = call ptr @cell(ptr @far_readers, i64 %address, i64 8)
  %far = load i64, ptr %far_cell
  %far_counts = call i1 @is_unordered(i64 %far)
  %far_distance = call i64 @distance(i64 %far, i64 %reader)
  %own_distance = call i64 @distance(i64 %own, i64 %reader)
  %is_farther = icmp ugt i64 %far_distance, %own_distance
  %keeps_far = and i1 %far_counts, %is_farther
  br i1 %keeps_far, label %done, label %note
note:
  %noted = phi ptr [%cell, %read], [%far_cell, %second]
  store i64 %own, ptr %noted
  br label %done
done:
  %place = call ptr @ptx_place(i64 %address)
  ret ptr %place
}

; Eight bytes count as two words, so that they meet accesses to either half.
define ptr @ptx_read(i64 %address, i64 %size, i64 %line) {
  %is_double = icmp eq i64 %size, 8
  br i1 %is_double, label %high, label %low
high:
  %upper = add i64 %address, 4
  call ptr @read_word(i64 %upper, i64 %line)
  br label %low
low:
  %place = call ptr @read_word(i64 %address, i64 %line)
  ret ptr %place
}

; Through the cache that is not coherent: no thread may write there in the whole launch, barrier or not.
define ptr @ptx_read_constant(i64 %address, i64 %size, i64 %line) {
  %launch = load i64, ptr @launch_epoch
  %before_all_blocks = shl i64 %launch, 11
  %reader = call ptr @cell(ptr @readers, i64 %address, i64 8)
  store i64 %before_all_blocks, ptr %reader
  %cell = call ptr @cell(ptr @writers, i64 %address, i64 8)
  %writer = load i64, ptr %cell
  %was_written = icmp uge i64 %writer, %before_all_blocks
  br i1 %was_written, label %race, label %done
race:
  call void @ptx_fail(i64 3, i64 %line)
  br label %done
done:
  %place = call ptr @ptx_place(i64 %address)
  ret ptr %place
}

; A write that changes nothing races with nothing.
define internal void @write_word(i64 %address, i64 %size, i64 %value, i64 %line) alwaysinline {
  %place = call ptr @ptx_place(i64 %address)
  %old = load i64, ptr %place, align 1
  %bits = shl i64 %size, 3
  %spare = sub i64 64, %bits
  %mask = lshr i64 -1, %spare
  %difference = xor i64 %old, %value
  %change = and i64 %difference, %mask
  %is_same = icmp eq i64 %change, 0
  br i1 %is_same, label %done, label %write
write:
  %new = xor i64 %old, %change
  store i64 %new, ptr %place, align 1
  %is_local = call i1 @is_local(i64 %address)
  br i1 %is_local, label %done, label %note
note:
  call void @expect_ordered(ptr @readers, i64 %address, i64 %line)
  call void @expect_ordered(ptr @far_readers, i64 %address, i64 %line)
  call void @expect_ordered(ptr @writers, i64 %address, i64 %line)
  %writer = call ptr @cell(ptr @writers, i64 %address, i64 8)
  %own = call i64 @stamp()
  store i64 %own, ptr %writer
  br label %done
done:
  ret void
}

define void @ptx_write(i64 %address, i64 %size, i64 %value, i64 %line) {
  %is_double = icmp eq i64 %size, 8
  br i1 %is_double, label %high, label %low
high:
  %upper = add i64 %address, 4
  %half = lshr i64 %value, 32
  call void @write_word(i64 %upper, i64 4, i64 %half, i64 %line)
  br label %low
low:
  %word = call i64 @llvm.umin.i64(i64 %size, i64 4)
  call void @write_word(i64 %address, i64 %word, i64 %value, i64 %line)
  ret void
}

; An atomic update races with plain accesses only. The stamp of one that is still unordered stays.
; A plain write that it displaces is kept as a read, since other updates may still race with it.
define ptr @ptx_update(i64 %address, i64 %line) {
  call void @expect_ordered(ptr @readers, i64 %address, i64 %line)
  call void @expect_ordered(ptr @far_readers, i64 %address, i64 %line)
  %cell = call ptr @cell(ptr @writers, i64 %address, i64 8)
  %writer = load i64, ptr %cell
  %is_unordered = call i1 @is_unordered(i64 %writer)
  %flag = and i64 %writer, 1024
  %is_plain = icmp eq i64 %flag, 0
  br i1 %is_unordered, label %unordered, label %note
unordered:
  br i1 %is_plain, label %race, label %done
race:
  call void @ptx_fail(i64 3, i64 %line)
  br label %done
note:
  %far_cell = call ptr @cell(ptr @far_readers, i64 %address, i64 8)
  %far = load i64, ptr %far_cell
  %displaced = select i1 %is_plain, i64 %writer, i64 0
  %later = call i64 @llvm.umax.i64(i64 %far, i64 %displaced)
  store i64 %later, ptr %far_cell
  %own = call i64 @stamp()
  %atomic = or i64 %own, 1024
  store i64 %atomic, ptr %cell
  br label %done
done:
  %place = call ptr @ptx_place(i64 %address)
  ret ptr %place
}
