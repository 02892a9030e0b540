"""The importer, on a made-up class that is written as NVIDIA writes its headers."""

from push_buffers import incrementing

HEADER = """\
#define MADE_UP_A    0xE197
#define NVE197_SET_MOOD                 0x0200
#define NVE197_SET_MOOD_KIND            3:0
#define NVE197_SET_MOOD_KIND_CALM       0x00000000
#define NVE197_SET_MOOD_KIND_GLAD       (0x00000004) // not a method
// #define NVE197_SET_MOOD_KIND_SAD     0x00000005
#define NVE197_SET_MOOD_LEVEL           15:8

#define NVE197_SET_BOX_A(j)             (0x0300+(j)*16)
#define NVE197_SET_BOX_A_OFFSET_UPPER   7:0
#define NVE197_SET_BOX_B(j)             (0x0304+(j)*16)
#define NVE197_SET_BOX_B_OFFSET_LOWER   31:0

#define NVE197_END                      0x0330
#define NVE197_END_V                    31:0
"""


def test_a_new_class_is_read_from_a_checkout(program, tmp_path):
    (tmp_path / "classes" / "3d").mkdir(parents=True)
    (tmp_path / "classes" / "3d" / "cle197.h").write_text(HEADER, newline="\r\n")
    data = incrementing(0, 0x200, 0x704) + incrementing(0, 0x320, 1, 2) + incrementing(0, 0x330, 3, 4)
    (tmp_path / "in").write_bytes(data + incrementing(1, 0x110, 0))
    out = program("warpglass", "push", tmp_path / "in", "made_up_a", "--classes", tmp_path).out
    assert [line.strip() for line in out.splitlines() if line.startswith("\t")] == [
        *("mthd 0200 NVE197_SET_MOOD", ".KIND = GLAD", ".LEVEL = (0x7)"),
        *("mthd 0320 NVE197_SET_BOX_A(2)", ".OFFSET_UPPER = (0x1)"),
        *("mthd 0324 NVE197_SET_BOX_B(2)", ".OFFSET_LOWER = (0x2)", "// address 0x100000002"),
        *("mthd 0330 NVE197_END", ".V = (0x3)", "mthd 0334 unknown method", ".VALUE = 0x4"),
        *("mthd 0110 NVCEC0_WAIT_FOR_IDLE", ".V = (0x0)"),
    ]


def test_a_folder_without_classes_is_refused(program, tmp_path):
    status, _, err = program("warpglass", "push", "-", "AMPERE", "--classes", tmp_path)
    assert (status, "is no checkout of open-gpu-doc" in err) == (2, True)
