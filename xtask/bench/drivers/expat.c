// Parses XML. Unless PARSE_ONLY is set, the first byte picks the encoding, namespaces and where
// the input is split, and handlers are set.
#include <expat.h>
#include <stddef.h>
#include <stdint.h>

#ifdef PARSE_ONLY
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  XML_Parser parser = XML_ParserCreate(NULL);
  if (!parser) return 0;
  // Otherwise each parse asks the kernel for random bytes.
  XML_SetHashSalt(parser, 1);
  XML_Parse(parser, (const char *)data, (int)size, 1);
  XML_ParserFree(parser);
  return 0;
}
#else
static void on_start(void *parser, const XML_Char *name, const XML_Char **attributes) {}
static void on_name(void *parser, const XML_Char *name) {}
static void on_text(void *parser, const XML_Char *text, int size) {}
static void on_instruction(void *parser, const XML_Char *target, const XML_Char *text) {}

static void on_element_declaration(void *parser, const XML_Char *name, XML_Content *model) {
  XML_FreeContentModel(parser, model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *const encodings[8] = {NULL,       NULL,       "UTF-8",      "UTF-16",
                                           "UTF-16BE", "UTF-16LE", "ISO-8859-1", "US-ASCII"};
  if (size == 0) return 0;
  const char *encoding = encodings[data[0] % 8], *text = (const char *)data + 1;
  XML_Parser parser = data[0] & 8 ? XML_ParserCreateNS(encoding, '!') : XML_ParserCreate(encoding);
  if (!parser) return 0;
  XML_SetHashSalt(parser, 1);
  XML_UseParserAsHandlerArg(parser);
  XML_SetParamEntityParsing(parser, XML_PARAM_ENTITY_PARSING_ALWAYS);
  XML_SetElementHandler(parser, on_start, on_name);
  XML_SetCharacterDataHandler(parser, on_text);
  XML_SetCommentHandler(parser, on_name);
  XML_SetProcessingInstructionHandler(parser, on_instruction);
  XML_SetElementDeclHandler(parser, on_element_declaration);
  XML_SetDefaultHandlerExpand(parser, on_text);
  int length = (int)size - 1, split = length * (data[0] >> 4) / 16;
  if (XML_Parse(parser, text, split, 0) != XML_STATUS_OK ||
      XML_Parse(parser, text + split, length - split, 1) != XML_STATUS_OK) {
    XML_ErrorString(XML_GetErrorCode(parser));
    XML_GetCurrentLineNumber(parser);
  }
  XML_ParserReset(parser, NULL);
  XML_ParserFree(parser);
  return 0;
}
#endif
