#ifndef EVOFUSE_RUNNER
#define EVOFUSE_RUNNER

/* Runs a compiled pipeline from C or C++. It needs only the C library and POSIX threads. */

#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#define EVOFUSE_EXTERN extern "C"
#else
#define EVOFUSE_EXTERN extern
#endif

enum { EVOFUSE_SETUP, EVOFUSE_STEP, EVOFUSE_FINISH, EVOFUSE_PAGE = 4096, EVOFUSE_MAX_THREADS = $MAX_THREADS };

/* `kind` is 'f', 'i' or 'u'. The first `filled` bytes come from the image, which has them buffer after buffer. */
typedef struct { const char *name; int64_t offset, length; char kind; int size; int64_t filled; } evofuse_buffer;
typedef struct { const char *name; int buffer; } evofuse_name;
typedef struct { const char *message; } evofuse_site;
/* A genome uses `length` elements of its row, and `per_gene` more for each gene that the first element counts. */
typedef struct { int buffer; int64_t stride, offset, length, per_gene; } evofuse_field;

typedef struct {
    int64_t count;
    int rows, front, elites; /* Of an archive, `elites` is a buffer that has NaN for each empty cell. */
    const evofuse_field *fields; int field_count;
    const evofuse_name *scores; int score_count;
} evofuse_population;

typedef struct {
    int64_t (*run)(void *, void *, int64_t, int64_t);
    int64_t (*work)(void *, void *);
    int (*fits)(void);
    const unsigned char *image;
    size_t arena_bytes, scratch_bytes;
    const evofuse_buffer *buffers; int buffer_count;
    const evofuse_site *sites; int site_count;
    const evofuse_name *params; int param_count;
    const evofuse_name *outputs; int output_count;
    evofuse_population last, winners;
} evofuse_pipeline;

typedef struct { pthread_t thread; const evofuse_pipeline *pipeline; char *arena, *scratch; } evofuse_worker;

typedef struct {
    const evofuse_pipeline *pipeline;
    void *memory;
    char *arena;
    int threads, started, finished;
    char error[1024];
} evofuse_session;

/* Internals. */

static inline size_t evofuse_pages_(size_t bytes) { return (bytes / EVOFUSE_PAGE + 1) * EVOFUSE_PAGE; }

static inline char *evofuse_scratch_(const evofuse_session *s, int thread) {
    return s->arena + evofuse_pages_(s->pipeline->arena_bytes) + thread * evofuse_pages_(s->pipeline->scratch_bytes);
}

static inline int64_t *evofuse_word_(const evofuse_session *s, const char *name) {
    const evofuse_buffer *buffer = s->pipeline->buffers;
    while (strcmp(buffer->name, name)) buffer++;
    return (int64_t *)(s->arena + buffer->offset);
}

static inline int evofuse_find_(const evofuse_name *names, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (!strcmp(names[i].name, name)) return names[i].buffer;
    return -1;
}

static inline char *evofuse_at_(const evofuse_session *s, int number, int64_t index) {
    const evofuse_buffer *b = &s->pipeline->buffers[number];
    return s->arena + b->offset + index * b->size;
}

static inline double evofuse_read_(const evofuse_session *s, int number, int64_t index) {
    if (number < 0 || index < 0 || index >= s->pipeline->buffers[number].length) return NAN;
    const evofuse_buffer *b = &s->pipeline->buffers[number];
    const void *at = evofuse_at_(s, number, index);
    if (b->kind == 'f') return b->size == 8 ? *(const double *)at : *(const float *)at;
    if (b->size == 1) return b->kind == 'i' ? *(const int8_t *)at : *(const uint8_t *)at;
    return b->size == 8 ? (double)*(const int64_t *)at : b->size == 4 ? *(const int32_t *)at : *(const int16_t *)at;
}

static inline int evofuse_fail_(evofuse_session *s, const char *message, const char *detail) {
    snprintf(s->error, sizeof s->error, "%s%s", message, detail);
    return -1;
}

static inline void *evofuse_work_(void *given) {
    evofuse_worker *worker = (evofuse_worker *)given;
    worker->pipeline->work(worker->arena, worker->scratch);
    return NULL;
}

/* The code waits for work and never for a thread, so it does no harm if one cannot start. */
static inline int evofuse_phase_(evofuse_session *s, int phase, int64_t last) {
    evofuse_worker *workers = (evofuse_worker *)calloc(s->threads, sizeof *workers);
    int spawned = 0;
    *evofuse_word_(s, "$DISMISSED") = 0;
    for (; workers && spawned < s->threads - 1; spawned++) {
        evofuse_worker *worker = &workers[spawned];
        worker->pipeline = s->pipeline, worker->arena = s->arena, worker->scratch = evofuse_scratch_(s, spawned + 1);
        if (pthread_create(&worker->thread, NULL, evofuse_work_, worker)) break;
    }
    s->pipeline->run(s->arena, evofuse_scratch_(s, 0), phase, last);
    __atomic_store_n(evofuse_word_(s, "$DISMISSED"), 1, __ATOMIC_SEQ_CST);
    while (spawned) pthread_join(workers[--spawned].thread, NULL);
    free(workers);

    const int64_t *fault = evofuse_word_(s, "$FAULT");
    if (!fault[0]) return 0;
    const char *message = s->pipeline->sites[fault[0] - 1].message, *gap = strstr(message, "{}");
    if (!gap) return evofuse_fail_(s, message, "");
    double value;
    memcpy(&value, &fault[2], sizeof value);
    snprintf(s->error, sizeof s->error, "%.*s%.15g%s", (int)(gap - message), message, value, gap + 2);
    return -1;
}

/* Where a winner stands among the winners, or -1. */
static inline int64_t evofuse_place_(const evofuse_session *s, int64_t winner) {
    const evofuse_population *winners = &s->pipeline->winners;
    for (int64_t i = 0; s->finished && i < winners->count; i++)
        if ((winners->front < 0 || evofuse_read_(s, winners->front, i) == 1) && winner-- == 0) return i;
    return -1;
}

/* Where the genes of an individual of the last population begin, and how many it uses. */
static inline int64_t evofuse_start_(const evofuse_session *s, const evofuse_field *field, int64_t i) {
    return (int64_t)evofuse_read_(s, s->pipeline->last.rows, i) * field->stride + field->offset;
}

static inline int64_t evofuse_used_(const evofuse_session *s, const evofuse_field *field, int64_t i) {
    if (!field->per_gene) return field->length;
    return field->length + field->per_gene * (int64_t)evofuse_read_(s, field->buffer, evofuse_start_(s, field, i));
}

/* The sign of a zero or of a NaN makes no other genome. */
static inline int evofuse_same_genome_(const evofuse_session *s, int64_t i, int64_t j) {
    for (int f = 0; f < s->pipeline->last.field_count; f++) {
        const evofuse_field *field = &s->pipeline->last.fields[f];
        const evofuse_buffer *genes = &s->pipeline->buffers[field->buffer];
        int64_t a = evofuse_start_(s, field, i), b = evofuse_start_(s, field, j);
        for (int64_t left = evofuse_used_(s, field, i); left; left--, a++, b++) {
            if (!memcmp(evofuse_at_(s, field->buffer, a), evofuse_at_(s, field->buffer, b), genes->size)) continue;
            double x = evofuse_read_(s, field->buffer, a), y = evofuse_read_(s, field->buffer, b);
            if (genes->kind != 'f' || !(x == y || (x != x && y != y))) return 0;
        }
    }
    return 1;
}

/* Leaves only the first individual with each genome on the front. */
static inline void evofuse_drop_copies_(evofuse_session *s) {
    const int front = s->pipeline->winners.front;
    for (int64_t i = 0; front >= 0 && i < s->pipeline->winners.count; i++)
        for (int64_t j = 0; j < i && evofuse_read_(s, front, i) == 1; j++)
            if (evofuse_read_(s, front, j) == 1 && evofuse_same_genome_(s, i, j))
                memset(evofuse_at_(s, front, i), 0, s->pipeline->buffers[front].size);
}

typedef struct { uint32_t state[8], words[64]; uint64_t length; } evofuse_sha256_;

static inline uint32_t evofuse_rotr_(uint32_t x, int n) { return x >> n | x << (32 - n); }

static inline void evofuse_hash_byte_(evofuse_sha256_ *hash, unsigned char byte) {
    static const uint32_t k[64] = {
        0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
        0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
        0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
        0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
        0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
        0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
        0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
        0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
    uint32_t *w = hash->words, v[8];
    w[hash->length / 4 % 16] = w[hash->length / 4 % 16] << 8 | byte;
    if (++hash->length % 64) return;
    for (int i = 16; i < 64; i++) {
        uint32_t a = w[i - 15], b = w[i - 2];
        w[i] = w[i - 16] + (evofuse_rotr_(a, 7) ^ evofuse_rotr_(a, 18) ^ a >> 3) + w[i - 7] +
               (evofuse_rotr_(b, 17) ^ evofuse_rotr_(b, 19) ^ b >> 10);
    }
    memcpy(v, hash->state, sizeof v);
    for (int i = 0; i < 64; i++) {
        uint32_t first = v[7] + (evofuse_rotr_(v[4], 6) ^ evofuse_rotr_(v[4], 11) ^ evofuse_rotr_(v[4], 25)) +
                         ((v[4] & v[5]) ^ (~v[4] & v[6])) + k[i] + w[i];
        uint32_t second = (evofuse_rotr_(v[0], 2) ^ evofuse_rotr_(v[0], 13) ^ evofuse_rotr_(v[0], 22)) +
                          ((v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]));
        memmove(v + 1, v, 7 * sizeof *v);
        v[4] += first, v[0] = first + second;
    }
    for (int i = 0; i < 8; i++) hash->state[i] += v[i];
}

/* All zeros and all NaNs count as the positive one. */
static inline void evofuse_hash_(const evofuse_session *s, evofuse_sha256_ *hash, int number, int64_t i, int64_t count) {
    const evofuse_buffer *b = &s->pipeline->buffers[number];
    for (int64_t end = i + count; i < end; i++) {
        uint64_t bits = 0;
        double value = evofuse_read_(s, number, i);
        if (value != value) bits = b->size == 8 ? 0x7ff8000000000000u : 0x7fc00000u;
        else if (value != 0) memcpy(&bits, s->arena + b->offset + i * b->size, b->size);
        for (int byte = 0; byte < b->size; byte++) evofuse_hash_byte_(hash, (unsigned char)(bits >> 8 * byte));
    }
}

/* The interface. A function that returns an int gives 0, or -1 with a message in the session's `error`. */

static inline int evofuse_open(evofuse_session *s, const evofuse_pipeline *pipeline, int64_t seed, int threads) {
    memset(s, 0, sizeof *s);
    s->pipeline = pipeline, s->threads = threads;
    if (!pipeline->fits()) return evofuse_fail_(s, "this pipeline was compiled for a newer processor", "");
    if (seed < 0) return evofuse_fail_(s, "the seed must be at least 0", "");
    if (threads < 1 || threads > EVOFUSE_MAX_THREADS) return evofuse_fail_(s, "use from 1 to $MAX_THREADS threads", "");
    size_t bytes = evofuse_pages_(pipeline->arena_bytes) + threads * evofuse_pages_(pipeline->scratch_bytes);
    if (!(s->memory = calloc(bytes + EVOFUSE_PAGE, 1))) return evofuse_fail_(s, "there is not enough memory", "");
    s->arena = (char *)s->memory + EVOFUSE_PAGE - (uintptr_t)s->memory % EVOFUSE_PAGE;
    const unsigned char *image = pipeline->image;
    for (const evofuse_buffer *b = pipeline->buffers; b < pipeline->buffers + pipeline->buffer_count; b++) {
        memcpy(s->arena + b->offset, image, b->filled);
        image += b->filled;
    }
    *evofuse_word_(s, "$SEED") = seed, *evofuse_word_(s, "$THREADS") = threads;
    return 0;
}

static inline void evofuse_close(evofuse_session *s) {
    free(s->memory);
    s->memory = NULL, s->finished = 0;
}

/* Sets a param that decides no shape, before the run begins. */
static inline int evofuse_set(evofuse_session *s, const char *param, double value) {
    int number = evofuse_find_(s->pipeline->params, s->pipeline->param_count, param);
    if (number < 0) return evofuse_fail_(s, "the compiled pipeline has no param that can be set named ", param);
    if (s->started) return evofuse_fail_(s, "the run has begun, so it is too late to set ", param);
    const evofuse_buffer *b = &s->pipeline->buffers[number];
    if (b->kind == 'f') *(double *)(s->arena + b->offset) = value;
    else if (value > -9e18 && value < 9e18 && value == (int64_t)value) *(int64_t *)(s->arena + b->offset) = (int64_t)value;
    else return evofuse_fail_(s, "a whole number is needed for ", param);
    return 0;
}

/* Runs up to this generation, or to the pipeline's own end. 0 makes just the first population. */
static inline int evofuse_advance(evofuse_session *s, int64_t generation) {
    if (s->finished) return evofuse_fail_(s, "the run is over", "");
    if (!s->started++ && evofuse_phase_(s, EVOFUSE_SETUP, 0)) return -1;
    int64_t limit = *evofuse_word_(s, "$LIMIT");
    return evofuse_phase_(s, EVOFUSE_STEP, limit >= 0 && limit < generation ? limit : generation);
}

/* Ends the run where it is. The functions below read its result. */
static inline int evofuse_finish(evofuse_session *s) {
    if (evofuse_advance(s, 0) || evofuse_phase_(s, EVOFUSE_FINISH, 0)) return -1;
    evofuse_drop_copies_(s);
    s->finished = 1;
    return 0;
}

static inline int evofuse_run(evofuse_session *s) { return evofuse_advance(s, INT64_MAX) ? -1 : evofuse_finish(s); }

static inline int64_t evofuse_generation(const evofuse_session *s) { return *evofuse_word_(s, "$GENERATION"); }

/* 1, or with several objectives the number of different genomes on the first front. */
static inline int64_t evofuse_winner_count(const evofuse_session *s) {
    const evofuse_population *winners = &s->pipeline->winners;
    int64_t count = 0;
    for (int64_t i = 0; s->finished && i < winners->count; i++)
        count += winners->front < 0 || evofuse_read_(s, winners->front, i) == 1;
    return count;
}

/* A function that returns a double gives NaN for what does not exist. */
static inline double evofuse_fitness(const evofuse_session *s, int64_t winner, int objective) {
    const evofuse_population *winners = &s->pipeline->winners;
    char name[32];
    snprintf(name, sizeof name, "$OBJECTIVE%d", objective);
    return evofuse_read_(s, evofuse_find_(winners->scores, winners->score_count, name), evofuse_place_(s, winner));
}

static inline double evofuse_violation(const evofuse_session *s, int64_t winner) {
    const evofuse_population *winners = &s->pipeline->winners;
    int number = evofuse_find_(winners->scores, winners->score_count, "$VIOLATION");
    int64_t place = evofuse_place_(s, winner);
    return number < 0 && place >= 0 ? 0 : evofuse_read_(s, number, place);
}

/* A record's fields stand one after another. A genome of variable length has no genes to read this way. */
static inline double evofuse_gene(const evofuse_session *s, int64_t winner, int64_t index) {
    const evofuse_population *winners = &s->pipeline->winners;
    int64_t place = evofuse_place_(s, winner);
    for (int i = 0; place >= 0 && index >= 0 && i < winners->field_count; i++) {
        const evofuse_field *field = &winners->fields[i];
        if (field->per_gene) continue;
        int64_t row = (int64_t)evofuse_read_(s, winners->rows, place);
        if (index < field->length) return evofuse_read_(s, field->buffer, row * field->stride + field->offset + index);
        index -= field->length;
    }
    return NAN;
}

/* An element of an `output`. The parts of a record or a tuple are named `name.part`. */
static inline double evofuse_output(const evofuse_session *s, const char *name, int64_t index) {
    if (!s->finished) return NAN;
    return evofuse_read_(s, evofuse_find_(s->pipeline->outputs, s->pipeline->output_count, name), index);
}

static inline int evofuse_is_member_(const evofuse_session *s, int64_t i) {
    return s->pipeline->last.elites < 0 || !isnan(evofuse_read_(s, s->pipeline->last.elites, i));
}

/* The digest that `evofuse run` prints: the SHA-256 of the last population's genomes and scores. */
static inline void evofuse_digest(const evofuse_session *s, char text[65]) {
    const evofuse_population *last = &s->pipeline->last;
    int64_t count = s->finished ? last->count : 0;
    evofuse_sha256_ hash = {
        {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19}, {0}, 0};
    for (int f = 0; f < last->field_count; f++) {
        const evofuse_field *field = &last->fields[f];
        int64_t widest = 0;
        for (int64_t i = 0; i < count; i++)
            if (evofuse_is_member_(s, i) && evofuse_used_(s, field, i) > widest) widest = evofuse_used_(s, field, i);
        for (int64_t i = 0; i < count; i++) {
            if (!evofuse_is_member_(s, i)) continue;
            int64_t used = evofuse_used_(s, field, i);
            evofuse_hash_(s, &hash, field->buffer, evofuse_start_(s, field, i), used);
            for (int64_t unused = 8 * (widest - used); unused; unused--) evofuse_hash_byte_(&hash, 0);
        }
    }
    for (int score = 0; score < last->score_count; score++) {
        int buffer = last->scores[score].buffer; /* An archive's column of cell numbers has none. */
        for (int64_t i = 0; i < count; i++) {
            if (!evofuse_is_member_(s, i)) continue;
            if (buffer >= 0) evofuse_hash_(s, &hash, buffer, i, 1);
            else for (int byte = 0; byte < 8; byte++) evofuse_hash_byte_(&hash, (unsigned char)(i >> 8 * byte));
        }
    }
    uint64_t bits = 8 * hash.length;
    evofuse_hash_byte_(&hash, 0x80);
    while (hash.length % 64 != 56) evofuse_hash_byte_(&hash, 0);
    for (int shift = 56; shift >= 0; shift -= 8) evofuse_hash_byte_(&hash, (unsigned char)(bits >> shift));
    for (int i = 0; i < 8; i++) snprintf(text + 8 * i, 9, "%08x", (unsigned)hash.state[i]);
}

#endif
