#include "stages/view/html.h"

#include <stdlib.h>

enum { SIGNIFICANT_DIGITS = 7 };

/* Declares `name` as the text of the files, one after another. view.mk tells the assembler where they are. */
#define FILE_TEXT(path) ".incbin \"" path "\"\n.byte 10\n"
#define EMBED(name, files)                                                                                   \
    __asm__(".pushsection .rodata\n" #name ":\n" files ".byte 0\n.popsection");                              \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) */

/* clang-format off */
EMBED(common_style, FILE_TEXT("common.css"));
EMBED(scenes_style, FILE_TEXT("scenes.css") FILE_TEXT("objects.css"));
EMBED(scenes_body, FILE_TEXT("scenes.html"));
EMBED(scenes_library, FILE_TEXT("three-licence.js") FILE_TEXT("three.min.js")
                      FILE_TEXT("examples/js/controls/OrbitControls.js")
                      FILE_TEXT("examples/js/lines/LineSegmentsGeometry.js")
                      FILE_TEXT("examples/js/lines/LineMaterial.js")
                      FILE_TEXT("examples/js/lines/LineSegments2.js"));
EMBED(scenes_script, FILE_TEXT("common.js") FILE_TEXT("geometry.js") FILE_TEXT("frames.js")
                     FILE_TEXT("outlines.js") FILE_TEXT("cloud.js") FILE_TEXT("space.js") FILE_TEXT("handles.js")
                     FILE_TEXT("state.js") FILE_TEXT("stage-panels.js") FILE_TEXT("stage-controls.js")
                     FILE_TEXT("corrections.js") FILE_TEXT("objects.js") FILE_TEXT("photos.js")
                     FILE_TEXT("grow.js") FILE_TEXT("adding.js") FILE_TEXT("object-list.js")
                     FILE_TEXT("object-panels.js") FILE_TEXT("object-controls.js") FILE_TEXT("scenes.js"));
EMBED(report_style, FILE_TEXT("report.css"));
EMBED(report_script, FILE_TEXT("common.js") FILE_TEXT("report.js"));
/* clang-format on */

static const struct {
    const char *title, *style, *body, *library, *script;
} pages[] = {[OV_PAGE_SCENES] = {"ov3d scenes", scenes_style, scenes_body, scenes_library, scenes_script},
             [OV_PAGE_REPORT] = {"ov3d report", report_style, "<main></main>\n", "", report_script}};

void ov_html_begin(FILE *stream, OvPageKind kind)
{
    fprintf(stream,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
            "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
            "<title>%s</title>\n<style>\n%s%s</style>\n<body>\n%s",
            pages[kind].title, common_style, pages[kind].style, pages[kind].body);
}

void ov_html_put_data(FILE *stream, const char *id, const json_t *tree)
{
    char *text = json_dumps(tree, JSON_COMPACT | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
    const char *rest = text;

    fprintf(stream, "<script type=\"application/json\" id=\"%s\">", id);
    /* In JSON a '<' can only be inside a string, where an escape means the same. */
    for (const char *bracket; (bracket = strchr(rest, '<')); rest = bracket + 1)
        fprintf(stream, "%.*s\\u003c", (int)(bracket - rest), rest);
    fprintf(stream, "%s</script>\n", rest);
    free(text);
}

void ov_html_end(FILE *stream, OvPageKind kind)
{
    fprintf(stream, "<script>\n%s</script>\n<script>\n%s</script>\n</html>\n", pages[kind].library,
            pages[kind].script);
}
