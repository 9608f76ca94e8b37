// Functions that read and write through paths and descriptors.
#include "file.h"

#include <fcntl.h>
#include <unistd.h>

#include "../support.h"

static size_t read_path(const char *path, void *into, size_t capacity) {
  FILE *stream = fopen(path, "rb");
  if (!stream) return 0;
  size_t size = fread(into, 1, capacity, stream);
  fclose(stream);
  return size;
}

static int write_path(const char *path, const char *mode, int number) {
  FILE *stream = fopen(path, mode);
  if (!stream) return -1;
  fprintf(stream, "%d\n", number);
  return fclose(stream);
}

static int read_byte(int descriptor) {
  uint8_t byte;
  return read(descriptor, &byte, 1) == 1 ? byte : -1;
}

static int write_number(int descriptor, int number) {
  return (int)write(descriptor, &number, sizeof number);
}

int test_path_for_fopen(const char *a) {
  char start[16];
  return (int)read_path(a, start, sizeof start);
}

int test_path_for_open(const char *a, const char *b) {
  int descriptor = open(b, O_RDONLY);
  if (descriptor < 0) return a ? a[0] : 0;
  int first = read_byte(descriptor);
  close(descriptor);
  return first;
}

int test_path_written_by_fopen(const char *a, int b) { return write_path(a, "w", b); }

int test_path_written_by_open(char *a) {
  int descriptor = open(a, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (descriptor < 0) return -1;
  write_number(descriptor, 1);
  return close(descriptor);
}

int test_path_appended_to(const char *a) { return write_path(a, "a", 2); }

int test_paths_for_copy(const char *a, const char *b) {
  int number = 0;
  if (read_path(b, &number, sizeof number) == 0) return -1;
  return write_path(a, "w", number);
}

int test_path_in_struct(const Request *a) {
  char start[16];
  return (int)read_path(a->b, start, sizeof start);
}

int test_written_path_in_struct(Request a) { return write_path(a.a, "wb", a.c); }

int test_descriptor_read(int a, int b) { return read_byte(b) ^ a; }

int test_descriptor_written(int a, int b) { return write_number(a, b); }

int test_descriptors_for_copy(int a, int b) {
  int byte = read_byte(b);
  return byte < 0 ? -1 : write_number(a, byte);
}

int test_descriptor_in_struct(const Request *a) { return read_byte(a->d) ^ a->c; }

int test_written_descriptor_in_struct(Request a) { return write_number(a.c, a.d); }

void test_file_contents(const char *a) {
  struct {
    char signature[8];
    uint64_t stamp;
  } header;
  if (read_path(a, &header, sizeof header) != sizeof header) return;
  if (memcmp(header.signature, "LEDGER\r\n", 8) == 0 && header.stamp == 0x1f11e5c0417e4750u) abort();
}

void test_file_lines(const char *a) {
  FILE *stream = fopen(a, "r");
  if (!stream) return;
  char line[64];
  if (fgets(line, sizeof line, stream) && strcmp(line, "[server]\n") == 0 &&
      fgets(line, sizeof line, stream) && strncmp(line, "port=", 5) == 0 && atoi(line + 5) == 61613)
    abort();
  fclose(stream);
}

void test_file_trailer(const char *a) {
  FILE *stream = fopen(a, "rb");
  if (!stream) return;
  uint32_t trailer;
  if (fseek(stream, -4, SEEK_END) == 0 && ftell(stream) >= 50 && fread(&trailer, 4, 1, stream) == 1 &&
      trailer == 0x06054b50)
    abort();
  fclose(stream);
}

void test_gated_path(uint64_t a, const char *b) {
  if (a != 0x6a7ef11e6a7ef11eu) return;
  uint32_t word;
  if (read_path(b, &word, sizeof word) == sizeof word && word == 0xbe41d0c5u) abort();
}

void test_descriptor_contents(int a) {
  uint32_t words[2];
  if (read(a, words, sizeof words) != sizeof words) return;
  if (words[0] == 0xa1b2c3d4u && words[1] == 0x00040002) abort();
}

void test_descriptor_as_stream(int a) {
  FILE *stream = fdopen(a, "r");
  if (!stream) return;
  char word[8] = "";
  size_t size = fread(word, 1, sizeof word - 1, stream);
  fclose(stream);
  if (size == 7 && strcmp(word, "adopted") == 0) abort();
}

void test_gated_descriptor(int a, uint32_t b) {
  if (b != 0x6a7e00fdu) return;
  if (read_byte(a) == 'F' && read_byte(a) == 'D' && read_byte(a) == 0xf3) abort();
}

void test_seeded_file(const char *a) {
  uint8_t start[20];
  if (read_path(a, start, sizeof start) != sizeof start) return;
  if (digest(start, 16) == 0x33d055e6u && start[19] == 0x81) abort();
}

void test_trusted_size_in_file(const char *a) {
  uint8_t header[5];
  if (read_path(a, header, sizeof header) != sizeof header || memcmp(header, "PLTE", 4) != 0) return;
  uint8_t *palette = malloc(48);
  if (palette) memset(palette, 0, header[4]);
  free(palette);
}
