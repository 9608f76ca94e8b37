// Loads a YAML document. Unless PARSE_ONLY is set, it loads every document and dumps it again.
#include <stdint.h>
#include <yaml.h>

#ifdef PARSE_ONLY
static void exercise(yaml_parser_t *parser, size_t variant) {
  (void)variant;
  yaml_document_t document;
  if (yaml_parser_load(parser, &document)) yaml_document_delete(&document);
}
#else
static int discard(void *context, unsigned char *bytes, size_t size) {
  (void)context, (void)bytes, (void)size;
  return 1;
}

static void exercise(yaml_parser_t *parser, size_t variant) {
  yaml_emitter_t emitter;
  if (!yaml_emitter_initialize(&emitter)) return;
  yaml_emitter_set_output(&emitter, discard, NULL);
  yaml_emitter_set_canonical(&emitter, variant % 4 == 0);
  yaml_emitter_set_unicode(&emitter, variant % 2);
  yaml_document_t document;
  // Dumping frees the document, and the empty one at the end closes the stream.
  for (int more = 1; more && yaml_parser_load(parser, &document);) {
    more = yaml_document_get_root_node(&document) != NULL;
    if (!yaml_emitter_dump(&emitter, &document)) break;
  }
  yaml_emitter_delete(&emitter);
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  yaml_parser_t parser;
  if (!yaml_parser_initialize(&parser)) return 0;
  yaml_parser_set_input_string(&parser, data, size);
  exercise(&parser, size);
  yaml_parser_delete(&parser);
  return 0;
}
