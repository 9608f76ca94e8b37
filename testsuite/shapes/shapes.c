// Aborts behind the members of structs and unions.
#include "shapes.h"

#include "../support.h"

void test_small_struct_by_value(Point point) {
  if (point.x == 5120077 && point.y == -380044) abort();
}

void test_mixed_struct_by_value(Sample sample) {
  if (sample.sensor == 0x7e31 && sample.reading == 36.625) abort();
}

void test_large_struct_by_value(Polygon polygon) {
  if (polygon.corners[3].y == 600613 && polygon.serial == 0x5e41a1000000beefu) abort();
}

void test_struct_by_pointer(const Polygon *polygon) {
  if (polygon->corners[1].x == -271828 && strncmp(polygon->label, "trapezium", 12) == 0) abort();
}

void test_array_of_structs(const Point *points, size_t count) {
  if (count >= 5 && points[0].x == 123321 && points[4].y == points[0].x + 1000) abort();
}

void test_packed_struct(const PackedHeader *header) {
  if (header->version == 6 && header->sequence == 0x5e90e4ceu && header->port == 8443 &&
      header->stamp == 1700000000123456789u)
    abort();
}

void test_packed_struct_by_value(PackedHeader header) {
  if (header.sequence == 0x0ddba115u && header.port == 5353) abort();
}

void test_aligned_struct(const Aligned *aligned) {
  if ((uintptr_t)aligned % 32 == 0 && aligned->tag == 0x9b && aligned->lane == 0xa1194ed0u) abort();
}

void test_bit_fields(Bits bits) {
  if (bits.kind == 5 && bits.delta == -37 && bits.urgent && bits.address == 0xab12cd34efu) abort();
}

void test_anonymous_members(const Cell *cell) {
  if (cell->kind == 2 && cell->row == 1023 && cell->column == -512 && cell->colour == 0xff8800ccu)
    abort();
}

void test_union_by_value(Word word) {
  if (word.quarters[0] == 0x1357 && word.whole >> 32 == 0x2468ace0u) abort();
}

void test_tagged_union(const Value *value) {
  if (value->kind == VALUE_TEXT && value->as.text && strcmp(value->as.text, "variant") == 0)
    abort();
}

void test_linked_list(const link_t *head) {
  static const int32_t weights[] = {10007, -20011, 30013, -40009};
  for (size_t i = 0; i < 4; i++, head = head->next)
    if (!head || head->weight != weights[i]) return;
  abort();
}

void test_tree(const struct branch *root) {
  if (!root || !root->left || !root->right || !root->left->right) return;
  if (root->key == 500 && root->right->key == 750 && root->left->right->key == 375) abort();
}

void test_flexible_array(const Flexible *flexible) {
  if (flexible->count >= 6 && flexible->items[0] == 0xf1e8 && flexible->items[5] == 0x1b1e) abort();
}

void test_nested_array_field(const Cube *cube) {
  if (cube->planes[0][1][2] == 0xc1 && cube->planes[1][0][3] == 0x3d &&
      cube->planes[1][2][0] == 0x72)
    abort();
}

void test_pointer_fields(const Route *route) {
  if (strcmp(route->name, "coastal") == 0 && route->point_count >= 3 &&
      route->points[2].y == 4807123)
    abort();
}

void test_array_of_pointers_field(Anchors anchors) {
  if (!anchors.anchors[0] && anchors.anchors[2] && anchors.anchors[2]->x == 987001) abort();
}

Polygon test_returns_struct(Point origin) {
  Polygon polygon = {.corners = {origin}, .label = "dot"};
  if (polygon.corners[0].y == 0x2e702e70) abort();
  return polygon;
}

// Seals are compared by digest, so that no comparison shows one.
static uint64_t make_seal(void) { return (uint64_t)digest("seal", 4) * 0x10001; }

static bool is_sealed(Permit permit) {
  uint64_t seal = make_seal();
  return digest(&permit.seal, sizeof seal) == digest(&seal, sizeof seal);
}

Permit util_permit_issue(void) { return (Permit){.seal = make_seal(), .level = 1}; }

void test_edited_struct_result(Permit permit) {
  if (is_sealed(permit) && permit.level == 9000001) abort();
}

void test_result_in_field(const Order *order) {
  if (is_sealed(order->permit) && order->copies == 144) abort();
}

uint32_t test_clean_walk(const link_t *head, Bits bits) {
  uint32_t total = bits.kind;
  for (int hops = 0; head && hops < 16; hops++, head = head->next) total += (uint32_t)head->weight;
  return total;
}
