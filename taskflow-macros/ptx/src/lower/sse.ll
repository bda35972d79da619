; The SSE operations that are not plain vector arithmetic and that math libraries such as glam use.

define <4 x float> @taskflow.x86.sse.min.ps(<4 x float> %a, <4 x float> %b) alwaysinline {
    %less = fcmp olt <4 x float> %a, %b
    %r = select <4 x i1> %less, <4 x float> %a, <4 x float> %b
    ret <4 x float> %r
}

define <4 x float> @taskflow.x86.sse.max.ps(<4 x float> %a, <4 x float> %b) alwaysinline {
    %greater = fcmp ogt <4 x float> %a, %b
    %r = select <4 x i1> %greater, <4 x float> %a, <4 x float> %b
    ret <4 x float> %r
}

; The two low bits choose equal, less, at most or unordered, and the next one negates.
define <4 x float> @taskflow.x86.sse.cmp.ps(<4 x float> %a, <4 x float> %b, i8 %how) alwaysinline {
    %equal = fcmp oeq <4 x float> %a, %b
    %less = fcmp olt <4 x float> %a, %b
    %at.most = fcmp ole <4 x float> %a, %b
    %unordered = fcmp uno <4 x float> %a, %b
    %bit0 = trunc i8 %how to i1
    %how1 = lshr i8 %how, 1
    %bit1 = trunc i8 %how1 to i1
    %how2 = lshr i8 %how, 2
    %bit2 = trunc i8 %how2 to i1
    %low = select i1 %bit0, <4 x i1> %less, <4 x i1> %equal
    %high = select i1 %bit0, <4 x i1> %unordered, <4 x i1> %at.most
    %holds = select i1 %bit1, <4 x i1> %high, <4 x i1> %low
    %fails = xor <4 x i1> %holds, splat (i1 true)
    %chosen = select i1 %bit2, <4 x i1> %fails, <4 x i1> %holds
    %mask = sext <4 x i1> %chosen to <4 x i32>
    %r = bitcast <4 x i32> %mask to <4 x float>
    ret <4 x float> %r
}

; What does not fit becomes the lowest integer.
define <4 x i32> @taskflow.x86.sse2.cvttps2dq(<4 x float> %a) alwaysinline {
    %size = call <4 x float> @llvm.fabs.v4f32(<4 x float> %a)
    %fits = fcmp olt <4 x float> %size, splat (float 0x41E0000000000000)
    %whole = fptosi <4 x float> %a to <4 x i32>
    %r = select <4 x i1> %fits, <4 x i32> %whole, <4 x i32> splat (i32 -2147483648)
    ret <4 x i32> %r
}
