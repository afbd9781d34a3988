; The scheduler of the stand-in GPU, which is compiled together with machine.ll.
;
; Each thread runs alone from one stop to the next, and gives that: 0 at its end, or line * 4 + kind. The kinds are
; 1, a barrier in a warp; 2, an exchange in a warp, which orders no memory; 3, a barrier of the block.

@stops = global [1024 x i32] zeroinitializer
@masks = global [1024 x i32] zeroinitializer
@offers = global [1024 x i32] zeroinitializer
@exchanged = global [32 x i32] zeroinitializer ; What the lanes that last met had offered.
@met = global i32 0 ; Their mask.
@block_count = global i32 0 ; How many threads offered true at the block's last barrier.

define void @ptx_offer(i32 %value, i32 %mask) {
  %thread = load i64, ptr @thread
  %offer = getelementptr i32, ptr @offers, i64 %thread
  store i32 %value, ptr %offer
  %named = getelementptr i32, ptr @masks, i64 %thread
  store i32 %mask, ptr %named
  ret void
}

define i32 @ptx_offered(i32 %lane, i64 %line) {
  %met = load i32, ptr @met
  %shifted = lshr i32 %met, %lane
  %is_member = trunc i32 %shifted to i1
  br i1 %is_member, label %done, label %outside
outside:
  call void @ptx_fail(i64 5, i64 %line)
  br label %done
done:
  %cell = getelementptr i32, ptr @exchanged, i32 %lane
  %value = load i32, ptr %cell
  ret i32 %value
}

define i32 @ptx_lanes_that_offered(i32 %value) {
  %equal = call i32 @lanes_with(ptr @exchanged, i32 %value)
  %met = load i32, ptr @met
  %lanes = and i32 %equal, %met
  ret i32 %lanes
}

define i32 @ptx_block_count() {
  %count = load i32, ptr @block_count
  ret i32 %count
}

define internal i32 @lanes_with(ptr %row, i32 %value) {
  %values = load <32 x i32>, ptr %row, align 4
  %one = insertelement <32 x i32> poison, i32 %value, i32 0
  %all = shufflevector <32 x i32> %one, <32 x i32> poison, <32 x i32> zeroinitializer
  %equal = icmp eq <32 x i32> %values, %all
  %lanes = bitcast <32 x i1> %equal to i32
  ret i32 %lanes
}

define internal i64 @next_epoch() {
  %epoch = load i64, ptr @epoch
  %next = add i64 %epoch, 1
  store i64 %next, ptr @epoch
  ret i64 %next
}

define internal void @fail_at(i32 %stop) {
  %line = lshr i32 %stop, 2
  %wide = zext i32 %line to i64
  call void @ptx_fail(i64 4, i64 %wide)
  ret void
}

; Each of the lanes now comes after all that any of them did or came after.
define internal void @join_clocks(i64 %first, i32 %lanes) {
start:
  %now = call i64 @next_epoch()
  %clocks = getelementptr <32 x i64>, ptr @clocks, i64 %first
  %is_whole = icmp eq i32 %lanes, -1
  br i1 %is_whole, label %joined, label %gather
gather:
  %left = phi i32 [%lanes, %start], [%rest, %gather]
  %so_far = phi <32 x i64> [zeroinitializer, %start], [%latest, %gather]
  %lane = call i32 @llvm.cttz.i32(i32 %left, i1 true)
  %row = getelementptr <32 x i64>, ptr %clocks, i32 %lane
  %clock = load <32 x i64>, ptr %row, align 8
  %latest = call <32 x i64> @llvm.umax.v32i64(<32 x i64> %so_far, <32 x i64> %clock)
  %below = sub i32 %left, 1
  %rest = and i32 %left, %below
  %is_gathered = icmp eq i32 %rest, 0
  br i1 %is_gathered, label %joined, label %gather
joined:
  %others = phi <32 x i64> [zeroinitializer, %start], [%latest, %gather]
  %one = insertelement <32 x i64> poison, i64 %now, i32 0
  %all = shufflevector <32 x i64> %one, <32 x i64> poison, <32 x i32> zeroinitializer
  %is_member = bitcast i32 %lanes to <32 x i1>
  %common = select <32 x i1> %is_member, <32 x i64> %all, <32 x i64> %others
  br label %spread
spread:
  %unset = phi i32 [%lanes, %joined], [%later, %spread]
  %member = call i32 @llvm.cttz.i32(i32 %unset, i1 true)
  %own = getelementptr <32 x i64>, ptr %clocks, i32 %member
  store <32 x i64> %common, ptr %own, align 8
  %less = sub i32 %unset, 1
  %later = and i32 %unset, %less
  %is_spread = icmp eq i32 %later, 0
  br i1 %is_spread, label %done, label %spread
done:
  ret void
}

; Runs each of the lanes to its next stop, upwards or downwards by the epoch. Gives those that then wait in the warp.
define internal i32 @run_lanes(ptr %kernel, ptr %registers, i64 %register_count, i64 %first, i32 %lanes) {
start:
  %epoch = load i64, ptr @epoch
  %is_downwards = trunc i64 %epoch to i1
  br label %turn
turn:
  %left = phi i32 [%lanes, %start], [%rest, %turn]
  %so_far = phi i32 [0, %start], [%waiting, %turn]
  %lowest = call i32 @llvm.cttz.i32(i32 %left, i1 true)
  %zeros = call i32 @llvm.ctlz.i32(i32 %left, i1 true)
  %highest = sub i32 31, %zeros
  %lane = select i1 %is_downwards, i32 %highest, i32 %lowest
  %wide = zext i32 %lane to i64
  %thread = add i64 %first, %wide
  store i64 %thread, ptr @thread
  %offset = mul i64 %thread, %register_count
  %own = getelementptr i64, ptr %registers, i64 %offset
  %cell = getelementptr i32, ptr @stops, i64 %thread
  %from = load i32, ptr %cell
  %stop = call i32 %kernel(ptr %own, i32 %from)
  store i32 %stop, ptr %cell
  %kind = and i32 %stop, 3
  %from_one = sub i32 %kind, 1
  %waits = icmp ult i32 %from_one, 2
  %bit = shl i32 1, %lane
  %added = select i1 %waits, i32 %bit, i32 0
  %waiting = or i32 %so_far, %added
  %rest = xor i32 %left, %bit
  %is_last = icmp eq i32 %rest, 0
  br i1 %is_last, label %done, label %turn
done:
  ret i32 %waiting
}

; Runs a warp until no lane waits in it. Lanes go on when all that their mask names are at one stop with that mask.
; The groups of a warp take turns.
define internal void @run_warp(ptr %kernel, ptr %registers, i64 %register_count, i64 %first, i32 %lanes) {
start:
  %stops = getelementptr i32, ptr @stops, i64 %first
  %masks = getelementptr i32, ptr @masks, i64 %first
  %offers = getelementptr i32, ptr @offers, i64 %first
  br label %run
run:
  %ready = phi i32 [%lanes, %start], [%mask, %barrier], [%mask, %exchange]
  %waited = phi i32 [0, %start], [%others, %barrier], [%others, %exchange]
  %stopped = call i32 @run_lanes(ptr %kernel, ptr %registers, i64 %register_count, i64 %first, i32 %ready)
  %waiting = or i32 %waited, %stopped
  %zeros = call i32 @llvm.ctlz.i32(i32 %ready, i1 true)
  %up_to_ready = lshr i32 -1, %zeros
  %above_ready = xor i32 %up_to_ready, -1
  %is_over = icmp eq i32 %waiting, 0
  br i1 %is_over, label %done, label %search
search:
  %untried = phi i32 [%waiting, %run], [%rest, %incomplete]
  %above = and i32 %untried, %above_ready
  %wraps = icmp eq i32 %above, 0
  %candidates = select i1 %wraps, i32 %untried, i32 %above
  %lane = call i32 @llvm.cttz.i32(i32 %candidates, i1 true)
  %stop_cell = getelementptr i32, ptr %stops, i32 %lane
  %stop = load i32, ptr %stop_cell
  %mask_cell = getelementptr i32, ptr %masks, i32 %lane
  %mask = load i32, ptr %mask_cell
  %same_stop = call i32 @lanes_with(ptr %stops, i32 %stop)
  %same_mask = call i32 @lanes_with(ptr %masks, i32 %mask)
  %alike = and i32 %same_stop, %same_mask
  %arrived = and i32 %alike, %waiting
  %others = xor i32 %waiting, %arrived
  %is_complete = icmp eq i32 %arrived, %mask
  br i1 %is_complete, label %complete, label %incomplete
incomplete:
  %elsewhere = xor i32 %arrived, -1
  %rest = and i32 %untried, %elsewhere
  %is_stuck = icmp eq i32 %rest, 0
  br i1 %is_stuck, label %stuck, label %search
complete:
  %is_barrier = trunc i32 %stop to i1
  br i1 %is_barrier, label %barrier, label %exchange
barrier:
  call void @join_clocks(i64 %first, i32 %mask)
  br label %run
exchange:
  %values = load <32 x i32>, ptr %offers, align 4
  store <32 x i32> %values, ptr @exchanged, align 4
  store i32 %mask, ptr @met
  br label %run
stuck:
  call void @fail_at(i32 %stop)
  br label %done
done:
  ret void
}

; Between two barriers of the block, its warps run one after another, upwards and downwards in turn.
define void @run_block(ptr %kernel, ptr %registers, i64 %register_count, i64 %threads) {
start:
  call void @llvm.memset.p0.i64(ptr @stops, i8 0, i64 4096, i1 false)
  %begun = call i64 @next_epoch()
  store i64 %begun, ptr @block_epoch
  %last_thread = sub i64 %threads, 1
  %top = and i64 %last_thread, -32
  br label %round
round:
  %now = phi i64 [%begun, %start], [%later, %release]
  %is_downwards = phi i1 [false, %start], [%turned, %release]
  store i64 %now, ptr @barrier_epoch
  br label %warp
warp:
  %count = phi i64 [0, %round], [%next, %warp]
  %from_top = sub i64 %top, %count
  %first = select i1 %is_downwards, i64 %from_top, i64 %count
  %end = add i64 %first, 32
  %missing = call i64 @llvm.usub.sat.i64(i64 %end, i64 %threads)
  %narrow = trunc i64 %missing to i32
  %lanes = lshr i32 -1, %narrow
  call void @run_warp(ptr %kernel, ptr %registers, i64 %register_count, i64 %first, i32 %lanes)
  %next = add i64 %count, 32
  %is_last = icmp eq i64 %count, %top
  br i1 %is_last, label %compare, label %warp
compare:
  %thread = phi i64 [0, %warp], [%following, %compare]
  %least_so_far = phi i32 [-1, %warp], [%least, %compare]
  %most_so_far = phi i32 [0, %warp], [%most, %compare]
  %sum_so_far = phi i32 [0, %warp], [%sum, %compare]
  %stop_cell = getelementptr i32, ptr @stops, i64 %thread
  %stop = load i32, ptr %stop_cell
  %offer_cell = getelementptr i32, ptr @offers, i64 %thread
  %offer = load i32, ptr %offer_cell
  %least = call i32 @llvm.umin.i32(i32 %least_so_far, i32 %stop)
  %most = call i32 @llvm.umax.i32(i32 %most_so_far, i32 %stop)
  %sum = add i32 %sum_so_far, %offer
  %following = add i64 %thread, 1
  %is_compared = icmp eq i64 %following, %threads
  br i1 %is_compared, label %compared, label %compare
compared:
  %has_ended = icmp eq i32 %most, 0
  %has_failed = call zeroext i1 @ptx_failed()
  %is_over = or i1 %has_ended, %has_failed
  br i1 %is_over, label %done, label %waiting
waiting:
  %agree = icmp eq i32 %least, %most
  br i1 %agree, label %release, label %apart
release:
  store i32 %sum, ptr @block_count
  %later = call i64 @next_epoch()
  %turned = xor i1 %is_downwards, true
  br label %round
apart:
  call void @fail_at(i32 %most)
  br label %done
done:
  ret void
}
