// Filters raw frames from standard input to standard output.
//
//     cc scale.c -o scale $(pkg-config --cflags --libs cuframe)
//     ./scale nv12 1920 1080 scale=-2:360,format=rgb24 <in.nv12 >out.rgb

#include <stdio.h>
#include <stdlib.h>

#include <cuframe.h>

static void check(cuframe_status status) {
    if (status != CUFRAME_OK) {
        fprintf(stderr, "scale: %s\n", cuframe_last_error());
        exit(1);
    }
}

// Gives a frame memory of its own, which starts at its first plane, and returns the length.
static size_t allocate(cuframe_frame *frame) {
    size_t bytes;
    check(cuframe_pack(frame, NULL, &bytes));
    void *memory = malloc(bytes);
    if (!memory) {
        perror("scale");
        exit(1);
    }
    check(cuframe_pack(frame, memory, NULL));
    return bytes;
}

int main(int count, char **words) {
    if (count != 5) {
        fprintf(stderr, "usage: scale FORMAT WIDTH HEIGHT CHAIN <in.raw >out.raw\n");
        return 2;
    }
    cuframe_converter *converter;
    check(cuframe_new(words[4], NULL, &converter));

    cuframe_frame source = {
        .struct_size = sizeof source,
        .format = words[1],
        .width = strtoul(words[2], NULL, 10),
        .height = strtoul(words[3], NULL, 10),
    };
    cuframe_frame output = {.struct_size = sizeof output};
    check(cuframe_describe(converter, &source, &output, NULL));
    fprintf(stderr, "writing %ux%u %s\n", output.width, output.height, output.format);

    size_t source_bytes = allocate(&source), output_bytes = allocate(&output);
    while (!ferror(stdout) && fread(source.planes[0], source_bytes, 1, stdin) == 1) {
        check(cuframe_run(converter, &source, &output));
        fwrite(output.planes[0], output_bytes, 1, stdout);
    }

    free(source.planes[0]);
    free(output.planes[0]);
    cuframe_free(converter);
    return ferror(stdin) || ferror(stdout) || fflush(stdout) != 0;
}
