/* A QEMU plugin that counts how often each block of guest code runs.
 *
 * The guest calls lseek(MARK, 0, ...) to start from zero and lseek(MARK, 1, ...) to append a table to the
 * file named by the plugin's one argument: a line a block, "runs <tab> address <tab> instruction <tab> ...",
 * then an empty line. All of the guest's threads count. QEMU's packages have no header for plugins.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LSEEK = 62, MARK = 0x0F1E };

typedef uint64_t id;
void qemu_plugin_register_vcpu_tb_trans_cb(id, void (*)(id, void *));
void qemu_plugin_register_vcpu_tb_exec_cb(void *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_syscall_cb(id, void (*)(id, unsigned, int64_t, uint64_t, uint64_t));
size_t qemu_plugin_tb_n_insns(const void *);
uint64_t qemu_plugin_tb_vaddr(const void *);
void *qemu_plugin_tb_get_insn(const void *, size_t);
char *qemu_plugin_insn_disas(const void *);

int qemu_plugin_version = 4;

static struct block {
    struct block *next;
    uint64_t runs, address;
    size_t length;
    char *instructions[];
} *blocks;
static char *path;

static void ran(unsigned cpu, void *block) {
    __atomic_fetch_add(&((struct block *)block)->runs, 1, __ATOMIC_RELAXED);
}

static void translated(id plugin, void *code) {
    size_t length = qemu_plugin_tb_n_insns(code);
    struct block *block = malloc(sizeof *block + length * sizeof(char *));
    *block = (struct block){blocks, 0, qemu_plugin_tb_vaddr(code), length};
    for (size_t i = 0; i < length; i++)
        block->instructions[i] = qemu_plugin_insn_disas(qemu_plugin_tb_get_insn(code, i));
    blocks = block;
    qemu_plugin_register_vcpu_tb_exec_cb(code, ran, 0, block);
}

static void called(id plugin, unsigned cpu, int64_t number, uint64_t file, uint64_t report) {
    if (number != LSEEK || file != MARK)
        return;
    FILE *table = report ? fopen(path, "a") : NULL;
    for (struct block *block = blocks; block; block->runs = 0, block = block->next) {
        if (!table || !block->runs)
            continue;
        fprintf(table, "%" PRIu64 "\t%" PRIu64, block->runs, block->address);
        for (size_t i = 0; i < block->length; i++)
            fprintf(table, "\t%s", block->instructions[i]);
        fputc('\n', table);
    }
    if (table) {
        fputc('\n', table);
        fclose(table);
    }
}

int qemu_plugin_install(id plugin, const void *info, int count, char **arguments) {
    if (count != 1)
        return 1;
    path = strdup(strchr(arguments[0], '=') + 1);
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, translated);
    qemu_plugin_register_vcpu_syscall_cb(plugin, called);
    return 0;
}
