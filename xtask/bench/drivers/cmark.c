// Parses Markdown. Unless PARSE_ONLY is set, the first bytes pick the options, the line width and
// where the input is split, and the tree is walked and rendered in every format.
#include <cmark.h>
#include <stdint.h>
#include <stdlib.h>

#ifdef PARSE_ONLY
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  cmark_node_free(cmark_parse_document((const char *)data, size, CMARK_OPT_DEFAULT));
  return 0;
}
#else
static void walk(cmark_node *document) {
  cmark_iter *iterator = cmark_iter_new(document);
  while (cmark_iter_next(iterator) != CMARK_EVENT_DONE) {
    cmark_node *node = cmark_iter_get_node(iterator);
    cmark_node_get_type_string(node);
    cmark_node_get_literal(node);
    cmark_node_get_heading_level(node);
    cmark_node_get_list_type(node);
    cmark_node_get_fence_info(node);
    cmark_node_get_url(node);
    cmark_node_get_title(node);
  }
  cmark_iter_free(iterator);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const int choices[] = {CMARK_OPT_SOURCEPOS, CMARK_OPT_HARDBREAKS,    CMARK_OPT_UNSAFE,
                                CMARK_OPT_NOBREAKS,  CMARK_OPT_VALIDATE_UTF8, CMARK_OPT_SMART};
  if (size < 2) return 0;
  int options = 0, width = data[1] % 128;
  for (int bit = 0; bit < 6; bit++) options |= data[0] >> bit & 1 ? choices[bit] : 0;
  const char *text = (const char *)data + 2;
  size_t length = size - 2, split = length * (data[0] >> 6) / 4;
  cmark_parser *parser = cmark_parser_new(options);
  cmark_parser_feed(parser, text, split);
  cmark_parser_feed(parser, text + split, length - split);
  cmark_node *document = cmark_parser_finish(parser);
  cmark_parser_free(parser);
  walk(document);
  free(cmark_render_html(document, options));
  free(cmark_render_xml(document, options));
  free(cmark_render_man(document, options, width));
  free(cmark_render_latex(document, options, width));
  free(cmark_render_commonmark(document, options, width));
  cmark_node_free(document);
  return 0;
}
#endif
