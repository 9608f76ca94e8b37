// Structs and unions of every layout, by value and by pointer.
#include "../common.h"

typedef struct {
  int32_t x, y;
} Point;

// Passed in one integer and one floating-point register.
typedef struct {
  uint16_t sensor;
  double reading;
} Sample;

// Too large for registers.
typedef struct {
  Point corners[4];
  char label[12];
  uint64_t serial;
} Polygon;

typedef struct __attribute__((packed)) {
  uint8_t version;
  uint32_t sequence;
  uint16_t port;
  uint64_t stamp;
} PackedHeader;

typedef struct {
  uint8_t tag;
  uint32_t lane __attribute__((aligned(32)));
} Aligned;

typedef struct {
  unsigned kind : 3;
  signed delta : 7;
  unsigned : 2;
  bool urgent : 1;
  uint64_t address : 40;
} Bits;

typedef struct {
  int kind;
  struct {
    short row, column;
  };
  union {
    uint32_t colour;
    float opacity;
  };
} Cell;

typedef union {
  uint64_t whole;
  uint16_t quarters[4];
  double real;
} Word;

typedef struct {
  enum { VALUE_NUMBER = 1, VALUE_TEXT, VALUE_POINT } kind;
  union {
    int64_t number;
    const char *text;
    Point point;
  } as;
} Value;

typedef struct link_s {
  struct link_s *next;
  int32_t weight;
} link_t;

struct branch {
  struct branch *left, *right;
  uint16_t key;
};

typedef struct {
  uint32_t count;
  uint16_t items[];
} Flexible;

typedef struct {
  uint8_t planes[2][3][4];
} Cube;

typedef struct {
  const char *name;
  const Point *points;
  size_t point_count;
} Route;

typedef struct {
  Point *anchors[3];
} Anchors;

typedef struct {
  uint64_t seal;
  int32_t level;
} Permit;

typedef struct {
  uint8_t copies;
  Permit permit;
} Order;

// abort
void test_small_struct_by_value(Point point);

// abort
void test_mixed_struct_by_value(Sample sample);

// abort
void test_large_struct_by_value(Polygon polygon);

// abort
void test_struct_by_pointer(const Polygon *polygon);

// abort
void test_array_of_structs(const Point *points, size_t count);

// abort
void test_packed_struct(const PackedHeader *header);

// abort
void test_packed_struct_by_value(PackedHeader header);

// abort
void test_aligned_struct(const Aligned *aligned);

// abort
void test_bit_fields(Bits bits);

// abort
void test_anonymous_members(const Cell *cell);

// abort
void test_union_by_value(Word word);

// abort
void test_tagged_union(const Value *value);

// abort
void test_linked_list(const link_t *head);

// abort
void test_tree(const struct branch *root);

// abort
void test_flexible_array(const Flexible *flexible);

// abort
void test_nested_array_field(const Cube *cube);

// abort
void test_pointer_fields(const Route *route);

// abort
void test_array_of_pointers_field(Anchors anchors);

// abort
Polygon test_returns_struct(Point origin);

Permit util_permit_issue(void);

// The seal must be the library's, and the level one that it never gives.
// depend: util_permit_issue
// abort
void test_edited_struct_result(Permit permit);

// depend: util_permit_issue
// abort
void test_result_in_field(const Order *order);

// clean
// rounds: 2
uint32_t test_clean_walk(const link_t *head, Bits bits);
