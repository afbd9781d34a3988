; The memory and the warp scheduler of the stand-in GPU. An address is an offset into `memory`.
;
; Warps run one after another, and each thread runs alone up to its next barrier. Time is counted in epochs, and a
; barrier begins a new one. Each address remembers who read and wrote it, as epoch * 32 + lane.

@memory = global ptr null
@spaces = global ptr null ; For each byte: 0 if it is not valid, or 1 global, 2 shared, 3 local.
@readers = global ptr null
@writers = global ptr null
@launch_epoch = global i64 0
@warp_epoch = global i64 0
@epoch = global i64 0
@lane = global i64 0
@memory_bytes = global i64 0
@failure = global i64 0
@failed_line = global i64 0
@exchanged = global [32 x i64] zeroinitializer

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
  %lane = load i64, ptr @lane
  %high = shl i64 %epoch, 5
  %stamp = or i64 %high, %lane
  ret i64 %stamp
}

; Whether no barrier orders an earlier access before what this thread does now.
define internal i1 @is_unordered(ptr %cell, i64 %address) {
  %stamp = load i64, ptr %cell
  %then = lshr i64 %stamp, 5
  %own = call i64 @stamp()
  %now = lshr i64 %own, 5
  %launch = load i64, ptr @launch_epoch
  %warp = load i64, ptr @warp_epoch
  %in_launch = icmp uge i64 %then, %launch
  %before_warp = icmp ult i64 %then, %warp
  %other_warp = and i1 %in_launch, %before_warp
  %same_epoch = icmp eq i64 %then, %now
  %not_own = icmp ne i64 %stamp, %own
  %other_lane = and i1 %same_epoch, %not_own
  %other = or i1 %other_warp, %other_lane
  %space_cell = call ptr @cell(ptr @spaces, i64 %address, i64 1)
  %space = load i8, ptr %space_cell
  %is_shared = icmp ne i8 %space, 3
  %unordered = and i1 %other, %is_shared
  ret i1 %unordered
}

define ptr @ptx_place(i64 %address) {
  %place = call ptr @cell(ptr @memory, i64 %address, i64 1)
  ret ptr %place
}

define ptr @ptx_read(i64 %address, i64 %line) {
  %writer = call ptr @cell(ptr @writers, i64 %address, i64 8)
  %races = call i1 @is_unordered(ptr %writer, i64 %address)
  br i1 %races, label %race, label %read
race:
  call void @ptx_fail(i64 3, i64 %line)
  br label %read
read:
  %reader = call ptr @cell(ptr @readers, i64 %address, i64 8)
  %keeps_other = call i1 @is_unordered(ptr %reader, i64 %address)
  %other = load i64, ptr %reader
  %own = call i64 @stamp()
  %stamp = select i1 %keeps_other, i64 %other, i64 %own
  store i64 %stamp, ptr %reader
  %place = call ptr @ptx_place(i64 %address)
  ret ptr %place
}

; A write that changes nothing races with nothing.
define void @ptx_write(i64 %address, i64 %size, i64 %value, i64 %line) {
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
  %reader = call ptr @cell(ptr @readers, i64 %address, i64 8)
  %writer = call ptr @cell(ptr @writers, i64 %address, i64 8)
  %after_read = call i1 @is_unordered(ptr %reader, i64 %address)
  %after_write = call i1 @is_unordered(ptr %writer, i64 %address)
  %races = or i1 %after_read, %after_write
  %own = call i64 @stamp()
  store i64 %own, ptr %writer
  br i1 %races, label %race, label %done
race:
  call void @ptx_fail(i64 3, i64 %line)
  br label %done
done:
  ret void
}

define void @ptx_offer(i64 %value) {
  %lane = load i64, ptr @lane
  %cell = getelementptr i64, ptr @exchanged, i64 %lane
  store i64 %value, ptr %cell
  ret void
}

define i64 @ptx_offered(i64 %lane) {
  %cell = getelementptr i64, ptr @exchanged, i64 %lane
  %value = load i64, ptr %cell
  ret i64 %value
}

define i64 @ptx_all_offered() {
  %values = load <32 x i64>, ptr @exchanged, align 8
  %all = call i64 @llvm.vector.reduce.and.v32i64(<32 x i64> %values)
  ret i64 %all
}

; A kernel goes on from one stop to the next, and gives that: 0 at its end, or line * 4 + kind, where 1 is a barrier.
; The lanes take their turns upwards and downwards in turn.
define void @run_warp(ptr %kernel, ptr %registers, i64 %register_count, i64 %lanes) {
start:
  br label %round
round:
  %from = phi i64 [0, %start], [%stop, %advance]
  %epoch = load i64, ptr @epoch
  %is_downwards = trunc i64 %epoch to i1
  br label %turn
turn:
  %count = phi i64 [0, %round], [%next, %agreed]
  %previous = phi i64 [0, %round], [%stop, %agreed]
  %next = add i64 %count, 1
  %from_top = sub i64 %lanes, %next
  %lane = select i1 %is_downwards, i64 %from_top, i64 %count
  store i64 %lane, ptr @lane
  %offset = mul i64 %lane, %register_count
  %own = getelementptr i64, ptr %registers, i64 %offset
  %stop = call i64 %kernel(ptr %own, i64 %from)
  %is_first = icmp eq i64 %count, 0
  %is_same = icmp eq i64 %stop, %previous
  %agrees = or i1 %is_first, %is_same
  br i1 %agrees, label %agreed, label %apart
agreed:
  %is_last = icmp eq i64 %next, %lanes
  br i1 %is_last, label %met, label %turn
met:
  %has_ended = icmp eq i64 %stop, 0
  br i1 %has_ended, label %done, label %waiting
waiting:
  %is_whole = icmp eq i64 %lanes, 32
  br i1 %is_whole, label %advance, label %apart
advance:
  %step = and i64 %stop, 1
  %later = add i64 %epoch, %step
  store i64 %later, ptr @epoch
  br label %round
apart:
  %stops = call i64 @llvm.umax.i64(i64 %stop, i64 %previous)
  %line = lshr i64 %stops, 2
  call void @ptx_fail(i64 4, i64 %line)
  br label %done
done:
  ret void
}
