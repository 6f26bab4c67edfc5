// A fake NVRTC. Its output is the source under a comment that names the target.
// A file named *.13 is version 13.0, for 7.5 to 12.0; any other is 12.9, for 5.0 to 9.0.
#include <dlfcn.h>

#include <cstring>
#include <string>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default"))) int

static bool is_13() {
    Dl_info self;
    dladdr((void*)is_13, &self);
    return strcmp(strrchr(self.dli_fname, '.'), ".13") == 0;
}

static std::vector<int> architectures() {
    return is_13() ? std::vector<int>{75, 80, 86, 89, 90, 120} : std::vector<int>{50, 61, 75, 80, 86, 89, 90};
}

EXPORT nvrtcVersion(int* major, int* minor) {
    *major = is_13() ? 13 : 12;
    *minor = is_13() ? 0 : 9;
    return 0;
}

EXPORT nvrtcGetSupportedArchs(int* list) {
    for (int architecture : architectures()) *list++ = architecture;
    return 0;
}

EXPORT nvrtcCompileProgram(std::string* program, int count, const char** options) {
    *program = "// " + std::string(strchr(options[count - 1], '=') + 1) + "\n" + *program;
    return 0;
}

EXPORT nvrtcGetNumSupportedArchs(int* count) { return *count = architectures().size(), 0; }
EXPORT nvrtcCreateProgram(std::string** program, const char* source) { return *program = new std::string(source), 0; }
EXPORT nvrtcDestroyProgram(std::string** program) { return delete *program, 0; }
EXPORT nvrtcGetProgramLogSize(std::string*, size_t* size) { return *size = 1, 0; }
EXPORT nvrtcGetProgramLog(std::string*, char* log) { return *log = 0, 0; }
EXPORT nvrtcGetPTXSize(std::string* program, size_t* size) { return *size = program->size() + 1, 0; }
EXPORT nvrtcGetPTX(std::string* program, char* text) { return strcpy(text, program->c_str()), 0; }
EXPORT nvrtcGetCUBINSize(std::string* program, size_t* size) { return *size = program->size() + 1, 0; }
EXPORT nvrtcGetCUBIN(std::string* program, char* text) { return strcpy(text, program->c_str()), 0; }
