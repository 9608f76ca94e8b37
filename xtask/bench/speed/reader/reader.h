// A function that takes its input from a file.

// clean
int test_reader(const char *path);
