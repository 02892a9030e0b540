cdef enum:  # in the order of layout.TOKENS
    OPCODE, MODIFIER, REGISTER, UNIFORM, PREDICATE, NUMBER, CONSTANT, LABEL, UNKNOWN, PLAIN

cdef enum:
    ESCAPE = 27
    LONGEST_COLOR = 47
    COLOR_GROWTH = 52  # the most that one byte can become: a colour, itself and a reset

cdef struct Color:
    char text[47]
    unsigned char length

cdef char* paint(char* out, const char* text, size_t length, const Color* color) noexcept nogil
cdef char* paint_mnemonic(char* out, const char* text, size_t length, const Color* colors) noexcept nogil
cdef char* paint_operands(char* out, const char* text, size_t length, const Color* colors) noexcept nogil
cdef size_t visible_width(const char* text, size_t length) noexcept nogil

cdef bint _is_digit(char letter) noexcept nogil
cdef bint _is_word(char letter) noexcept nogil
cdef int _word_token(const char* word, size_t length) noexcept nogil
cdef const char* _after(const char* text, const char* end, char letter) noexcept nogil
