// Functions that read standard input, `rand`, the environment, a fixed file or a socket.
#include "world.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>
#include <wchar.h>

#include "../support.h"

static int prices[12];

int test_index_from_stdin(void) {
  char line[16];
  if (!fgets(line, sizeof line, stdin)) return 0;
  int month = atoi(line);
  return month >= 0 && month <= 12 ? prices[month] : 0;
}

void test_command_then_number_on_stdin(void) {
  char command[16], number[16];
  if (!fgets(command, sizeof command, stdin) || strncmp(command, "seek", 4)) return;
  if (fgets(number, sizeof number, stdin) && atoi(number) == 70921) abort();
}

int test_long_word_on_stdin(void) {
  char word[40];
  return scanf("%s", word);
}

void test_wide_line_on_stdin(void) {
  wchar_t line[8];
  if (fgetws(line, 8, stdin) && line[0] == L'o' && line[1] == L'k') abort();
}

int test_divisor_from_rand(void) { return 1000 / (rand() - 32767); }

void test_rare_rand(void) {
  if (rand() == 20240229 && rand() == 7771) abort();
}

void test_word_in_variable(void) {
  const char *level = getenv("WORLD_LOG");
  if (level && !strcmp(level, "verbose")) abort();
}

void test_long_variable(void) {
  const char *home = getenv("WORLD_HOME");
  char *path = malloc(200);
  if (home && path) strcpy(path, home);
  free(path);
}

void test_setting_in_fixed_file(void) {
  char line[32] = "";
  FILE *settings = fopen("/etc/world/settings", "r");
  if (!settings) return;
  fgets(line, sizeof line, settings);
  fclose(settings);
  if (!strncmp(line, "width=", 6) && atoi(line + 6) == 5150) abort();
}

void test_file_checked_before_opening(void) {
  uint32_t magic = 0;
  if (access("world.state", R_OK)) return;
  int state = open("world.state", O_RDONLY);
  read(state, &magic, sizeof magic);
  close(state);
  if (magic == 0x57a7e001) abort();
}

static struct sockaddr_in loopback(void) {
  return (struct sockaddr_in){AF_INET, htons(4070), {htonl(INADDR_LOOPBACK)}};
}

// Sends a greeting, and returns the size of the reply.
static ssize_t ask(char *reply, size_t capacity) {
  struct sockaddr_in server = loopback();
  int link = socket(AF_INET, SOCK_STREAM, 0);
  if (link < 0) return -1;
  ssize_t size = -1;
  if (!connect(link, (struct sockaddr *)&server, sizeof server) && write(link, "HELLO\n", 6) == 6) {
    size = recv(link, reply, capacity, 0);
  }
  close(link);
  return size;
}

void test_reply_from_server(void) {
  char reply[16];
  if (ask(reply, sizeof reply) >= 8 && !memcmp(reply, "451 BUSY", 8)) abort();
}

int test_length_from_client(void) {
  struct sockaddr_in own = loopback();
  int door = socket(AF_INET, SOCK_STREAM, 0);
  if (door < 0) return 0;
  int is_open = !bind(door, (struct sockaddr *)&own, sizeof own) && !listen(door, 1);
  int client = is_open ? accept(door, NULL, NULL) : -1;
  uint8_t length = 0, body[24] = {0};
  if (client >= 0 && recv(client, &length, 1, 0) == 1) recv(client, body, length, 0);
  close(client);
  close(door);
  return body[0];
}

void test_datagram_from_expected_peer(void) {
  struct sockaddr_in server = loopback(), sender;
  socklen_t sender_size = sizeof sender;
  uint32_t answer = 0;
  int link = socket(AF_INET, SOCK_DGRAM, 0);
  if (link < 0) return;
  sendto(link, "?", 1, 0, (struct sockaddr *)&server, sizeof server);
  ssize_t size = recvfrom(link, &answer, sizeof answer, 0, (struct sockaddr *)&sender, &sender_size);
  close(link);
  if (size == sizeof answer && sender.sin_port == server.sin_port && answer == 0xfeed0042) abort();
}

void test_wide_copy_of_stdin(void) {
  wchar_t line[64];
  wchar_t *name = malloc(20 * sizeof *name);
  if (name && fgetws(line, 64, stdin)) wcscpy(name, line);
  free(name);
}

int test_unchecked_allocation(void) {
  int *cell = malloc(sizeof *cell);
  int value = *cell = 3;
  free(cell);
  return value;
}

int test_checked_index_from_socket(void) {
  char reply[16] = "";
  ask(reply, sizeof reply - 1);
  int month = atoi(reply);
  return month >= 0 && month < 12 ? prices[month] : 0;
}
