cdef enum:
    LONGEST_LINE = 256

cdef bint _in_word(Py_UCS4 letter) noexcept
cdef Py_ssize_t _digits_start(str text, Py_ssize_t start, Py_ssize_t stop) except -1
