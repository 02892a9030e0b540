from libc.stdint cimport int64_t, uint32_t, uint64_t

cdef enum:
    NUMBER_ROOM = 32  # bytes that printing one number may touch
    LIMBS = 90  # of nine digits: 2**53 * 5**1074, the longest double, has 767
    DIGITS = 810
    BILLION = 1000000000

cdef char HEX_PAIRS[512]

cdef char* put_digits(char* out, uint64_t value, int digits) noexcept nogil
cdef int count_digits(uint64_t value) noexcept nogil
cdef char* put_hex(char* out, uint64_t value) noexcept nogil
cdef char* put_signed(char* out, uint64_t value) noexcept nogil
cdef char* put_decimal(char* out, uint64_t value, int digits) noexcept nogil
cdef char* put_float(char* out, uint64_t raw, int exponent_bits, int fraction_bits) noexcept nogil

cdef int _expand(char* digits, uint64_t significand, int power) noexcept nogil
cdef bint _round(char* digits, int count, int keep) noexcept nogil
cdef char* _put_finite(char* out, uint64_t significand, int power) noexcept nogil
