/* Simulated V4L2 cameras for the real OpenCV. Load this library with LD_PRELOAD.
 *
 * The directory in the environment variable WEBCAMS replaces /dev/video* and
 * /sys/class/video4linux, so no real camera is ever accessed. The state of camera N is a few
 * regular files, which a test can change at any time:
 *
 *   dev/videoN            The device node. It lists the modes; deleting it unplugs the camera
 *   videoN/name           The device name
 *   videoN/FOURCC-WxH     The bytes of every frame in that mode. Without it, no frame arrives
 *   videoN/empty_frame    If this exists, the next frame is empty, and the file is removed
 *   videoN/start_fails    While this exists, starting to stream fails
 *   videoN/slow_stop      While this exists, stopping takes half a second
 *   videoN/log            Output: one line with the mode for each start of streaming
 *
 * As in the kernel's UVC driver, the nearest mode is selected, a change of format resets the frame
 * rate, and the descriptor that owns the buffers has exclusive access, across processes.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The C library's implementation of a function that this library overrides. */
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
enum { MAX_MODES = 16, BUFFER_COUNT = 4, BUFFER_BYTES = 8 << 20 };
enum { POLL_INTERVAL_MICROSECONDS = 1000, SLOW_STOP_MICROSECONDS = 500000 };

struct mode {
    char fourcc[5];
    int width, height; /* In pixels. */
    int max_rate;      /* In frames per second. */
};

/* The state of one open descriptor of a camera. */
struct camera {
    struct mode modes[MAX_MODES];
    int mode_count;
    struct mode *mode;      /* The selected element of `modes`. */
    int number;             /* The N of /dev/videoN. */
    int rate;               /* In frames per second. */
    unsigned queued_mask;   /* Bit i is set while buffer i is queued. */
    double next_frame_time; /* In monotonic seconds; 0 before streaming starts. */
};

static struct camera *camera_by_fd[FD_SETSIZE];

/* Return the camera that `fd` refers to, or NULL for any other descriptor. */
static struct camera *get_camera(int fd) {
    return fd >= 0 && fd < FD_SETSIZE ? camera_by_fd[fd] : NULL;
}

static int fail_with_errno(int code) {
    errno = code;
    return -1;
}

static double get_monotonic_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* State files. A returned path is valid until the same thread requests another. */

static const char *format_path(const char *format, ...) {
    static __thread char path[PATH_MAX];
    int prefix_length = snprintf(path, sizeof path, "%s/", getenv("WEBCAMS"));
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + prefix_length, sizeof path - prefix_length, format, arguments);
    va_end(arguments);
    return path;
}

/* Return N if `path` is /dev/videoN, and -1 otherwise. */
static int parse_device_number(const char *path) {
    int number;
    return path && sscanf(path, "/dev/video%d", &number) == 1 ? number : -1;
}

/* Map a device or sysfs `path` into the WEBCAMS directory. Other paths are unchanged. */
static const char *redirect_path(const char *path) {
    static const char sysfs[] = "/sys/class/video4linux/";
    if (parse_device_number(path) >= 0) return format_path("%s", path + 1);
    if (path && !strncmp(path, sysfs, strlen(sysfs)))
        return format_path("%s", path + strlen(sysfs));
    return path;
}

static const char *get_state_path(const struct camera *camera, const char *name) {
    return format_path("video%d/%s", camera->number, name);
}

static const char *get_frame_path(const struct camera *camera) {
    const struct mode *mode = camera->mode;
    return format_path("video%d/%s-%dx%d", camera->number, mode->fourcc, mode->width,
                       mode->height);
}

static int file_exists(const char *path) { return access(path, F_OK) == 0; }

/* Read up to `capacity` bytes of `path`. Return their count, or -1 if it cannot be opened. */
static ssize_t read_file(const char *path, void *bytes, size_t capacity) {
    FILE *file = fopen(path, "r");
    if (!file) return -1;
    size_t count = fread(bytes, 1, capacity, file);
    fclose(file);
    return count;
}

static int is_unplugged(int fd) {
    struct stat status;
    return fstat(fd, &status) || status.st_nlink == 0;
}

/* The V4L2 driver. */

static unsigned get_pixel_format(const struct mode *mode) {
    return v4l2_fourcc(mode->fourcc[0], mode->fourcc[1], mode->fourcc[2], mode->fourcc[3]);
}

/* Return the mode nearest in size to `requested`, preferring its pixel format. */
static struct mode *find_nearest_mode(struct camera *camera,
                                      const struct v4l2_pix_format *requested) {
    struct mode *nearest = NULL;
    long min_distance = LONG_MAX;
    for (struct mode *mode = camera->modes; mode < camera->modes + camera->mode_count; mode++) {
        long distance = labs(mode->width - (long)requested->width) +
                        labs(mode->height - (long)requested->height) +
                        (get_pixel_format(mode) == requested->pixelformat ? 0 : INT_MAX);
        if (distance < min_distance) {
            min_distance = distance;
            nearest = mode;
        }
    }
    return nearest;
}

static void fill_pix_format(const struct mode *mode, struct v4l2_pix_format *format) {
    int row_bytes = mode->width * (get_pixel_format(mode) == V4L2_PIX_FMT_BGR24 ? 3 : 2);
    *format = (struct v4l2_pix_format){mode->width, mode->height, get_pixel_format(mode),
                                       V4L2_FIELD_NONE, row_bytes, row_bytes * mode->height};
}

static int is_frame_ready(const struct camera *camera) {
    return get_monotonic_seconds() >= camera->next_frame_time &&
           file_exists(get_frame_path(camera));
}

/* Copy the current frame to `bytes`, and schedule the next one. Return its size, or -1. */
static ssize_t read_frame(struct camera *camera, void *bytes, size_t capacity) {
    double period = 1.0 / camera->rate;
    while (camera->next_frame_time <= get_monotonic_seconds()) camera->next_frame_time += period;
    if (unlink(get_state_path(camera, "empty_frame")) == 0) return 0;
    return read_file(get_frame_path(camera), bytes, capacity);
}

/* Buffers are regions of the device node's file, which the client maps into memory. */
static void set_buffer_location(struct v4l2_buffer *buffer) {
    buffer->length = BUFFER_BYTES;
    buffer->m.offset = (buffer->index + 1) * BUFFER_BYTES; /* After the list of modes. */
}

static int dequeue_buffer(int fd, struct camera *camera, struct v4l2_buffer *buffer) {
    if (!camera->queued_mask || !is_frame_ready(camera)) return fail_with_errno(EAGAIN);
    void *bytes = malloc(BUFFER_BYTES);
    ssize_t count = read_frame(camera, bytes, BUFFER_BYTES);
    if (count >= 0) {
        buffer->index = ffs(camera->queued_mask) - 1;
        camera->queued_mask &= ~(1u << buffer->index);
        set_buffer_location(buffer);
        buffer->bytesused = pwrite(fd, bytes, count, buffer->m.offset);
    }
    free(bytes);
    return count < 0 ? fail_with_errno(EAGAIN) : 0;
}

static int start_streaming(struct camera *camera) {
    if (file_exists(get_state_path(camera, "start_fails"))) return fail_with_errno(EINVAL);
    FILE *log = fopen(get_state_path(camera, "log"), "a");
    const struct mode *mode = camera->mode;
    fprintf(log, "%s %dx%d %d\n", mode->fourcc, mode->width, mode->height, camera->rate);
    camera->next_frame_time = get_monotonic_seconds();
    return fclose(log);
}

static int handle_ioctl(int fd, struct camera *camera, unsigned request, void *argument) {
    struct v4l2_pix_format *format = &((struct v4l2_format *)argument)->fmt.pix;
    struct v4l2_fract *period = &((struct v4l2_streamparm *)argument)->parm.capture.timeperframe;
    if (is_unplugged(fd)) return fail_with_errno(ENODEV);
    switch (request) {
    case VIDIOC_QUERYCAP: {
        struct v4l2_capability *capability = argument;
        unsigned flags = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING | V4L2_CAP_READWRITE;
        *capability = (struct v4l2_capability){.capabilities = flags | V4L2_CAP_DEVICE_CAPS,
                                               .device_caps = flags};
        read_file(get_state_path(camera, "name"), capability->card, sizeof capability->card - 1);
        return 0;
    }
    case VIDIOC_ENUM_FRAMESIZES: {
        struct v4l2_frmsizeenum *size = argument;
        if (size->index >= (unsigned)camera->mode_count) return fail_with_errno(EINVAL);
        size->type = V4L2_FRMSIZE_TYPE_DISCRETE;
        size->discrete.width = camera->modes[size->index].width;
        size->discrete.height = camera->modes[size->index].height;
        return 0;
    }
    case VIDIOC_ENUM_FRAMEINTERVALS: {
        struct v4l2_frmivalenum *interval = argument;
        struct v4l2_pix_format requested = {.width = interval->width, .height = interval->height,
                                            .pixelformat = interval->pixel_format};
        if (interval->index) return fail_with_errno(EINVAL);
        interval->type = V4L2_FRMIVAL_TYPE_DISCRETE;
        const struct mode *mode = find_nearest_mode(camera, &requested);
        interval->discrete = (struct v4l2_fract){1, mode->max_rate};
        return 0;
    }
    case VIDIOC_TRY_FMT:
        fill_pix_format(find_nearest_mode(camera, format), format);
        return 0;
    case VIDIOC_S_FMT:
        if (flock(fd, LOCK_EX | LOCK_NB)) return fail_with_errno(EBUSY);
        flock(fd, LOCK_UN);
        camera->mode = find_nearest_mode(camera, format);
        camera->rate = camera->mode->max_rate;
        /* fall through */
    case VIDIOC_G_FMT:
        fill_pix_format(camera->mode, format);
        return 0;
    case VIDIOC_S_PARM: {
        int rate = period->denominator / period->numerator;
        camera->rate = rate > 0 && rate < camera->mode->max_rate ? rate : camera->mode->max_rate;
    }
        /* fall through */
    case VIDIOC_G_PARM:
        *period = (struct v4l2_fract){1, camera->rate};
        return 0;
    case VIDIOC_REQBUFS: {
        struct v4l2_requestbuffers *buffers = argument;
        if (!buffers->count) return flock(fd, LOCK_UN);
        if (flock(fd, LOCK_EX | LOCK_NB)) return fail_with_errno(EBUSY);
        buffers->count = BUFFER_COUNT;
        return ftruncate(fd, (BUFFER_COUNT + 1) * BUFFER_BYTES);
    }
    case VIDIOC_QUERYBUF:
        set_buffer_location(argument);
        return 0;
    case VIDIOC_QBUF:
        camera->queued_mask |= 1u << ((struct v4l2_buffer *)argument)->index;
        return 0;
    case VIDIOC_DQBUF:
        return dequeue_buffer(fd, camera, argument);
    case VIDIOC_STREAMON:
        return start_streaming(camera);
    case VIDIOC_STREAMOFF:
        camera->queued_mask = 0;
        if (file_exists(get_state_path(camera, "slow_stop"))) return usleep(SLOW_STOP_MICROSECONDS);
        return 0;
    }
    return fail_with_errno(ENOTTY);
}

/* Create the state for `fd`, which has just opened camera `number`. */
static void attach_camera(int fd, int number) {
    struct camera *camera = camera_by_fd[fd] = calloc(1, sizeof *camera);
    char text[1024] = "";
    const char *cursor = text;
    read_file(format_path("dev/video%d", number), text, sizeof text - 1);
    struct mode *mode = camera->mode = camera->modes;
    int length;
    while (sscanf(cursor, "%4s %dx%d %d%n", mode->fourcc, &mode->width, &mode->height,
                  &mode->max_rate, &length) == 4) {
        cursor += length;
        mode++;
    }
    camera->number = number;
    camera->mode_count = mode - camera->modes;
    camera->rate = camera->mode->max_rate;
}

/* Overrides of C library functions. */

/* Declare `name` as the variadic argument that follows the parameter `last_named`. */
#define READ_VARIADIC_ARGUMENT(type, name, last_named) \
    va_list arguments;                                 \
    va_start(arguments, last_named);                   \
    type name = va_arg(arguments, type);               \
    va_end(arguments)
#define DEFINE_ALIAS(name, target) extern __typeof__(name) name __attribute__((alias(#target)))

int open(const char *path, int flags, ...) {
    READ_VARIADIC_ARGUMENT(int, permissions, flags);
    int fd = REAL(open)(redirect_path(path), flags, permissions);
    int number = parse_device_number(path);
    if (fd >= 0 && fd < FD_SETSIZE && number >= 0) attach_camera(fd, number);
    return fd;
}
DEFINE_ALIAS(open64, open);

int close(int fd) {
    if (get_camera(fd)) {
        free(camera_by_fd[fd]);
        camera_by_fd[fd] = NULL;
    }
    return REAL(close)(fd);
}

int ioctl(int fd, unsigned long request, ...) {
    READ_VARIADIC_ARGUMENT(void *, argument, request);
    struct camera *camera = get_camera(fd);
    if (camera) return handle_ioctl(fd, camera, request, argument);
    return REAL(ioctl)(fd, request, argument);
}

/* OpenCV waits for a single camera descriptor, always with a timeout. */
int select(int fd_count, fd_set *read_fds, fd_set *write_fds, fd_set *except_fds,
           struct timeval *timeout) {
    int fd = fd_count - 1;
    struct camera *camera = get_camera(fd);
    if (!camera) return REAL(select)(fd_count, read_fds, write_fds, except_fds, timeout);
    double deadline = get_monotonic_seconds() + timeout->tv_sec;
    while (get_monotonic_seconds() < deadline) {
        if (is_unplugged(fd) || (camera->queued_mask && is_frame_ready(camera))) return 1;
        usleep(POLL_INTERVAL_MICROSECONDS);
    }
    return 0;
}

DIR *opendir(const char *path) {
    return REAL(opendir)(strcmp(path, "/dev") ? path : format_path("dev"));
}

/* Report a device node as a character device. */
int stat(const char *path, struct stat *status) {
    int result = fstatat(AT_FDCWD, redirect_path(path), status, 0);
    if (!result && parse_device_number(path) >= 0) status->st_mode ^= S_IFREG ^ S_IFCHR;
    return result;
}

int stat64(const char *path, struct stat64 *status) { return stat(path, (struct stat *)status); }

/* Programs that were linked against glibc before 2.33, as some builds of Python are, call this. */
int __xstat64(int version, const char *path, struct stat64 *status) { return stat64(path, status); }

/* Wine's DirectShow reads its cameras through libv4l2. */

int v4l2_open(const char *path, int flags, ...) { return open(path, flags, 0); }
int v4l2_close(int fd) { return close(fd); }

int v4l2_ioctl(int fd, unsigned long request, ...) {
    READ_VARIADIC_ARGUMENT(void *, argument, request);
    return ioctl(fd, request, argument);
}

ssize_t v4l2_read(int fd, void *bytes, size_t capacity) {
    struct camera *camera = get_camera(fd);
    if (!camera->next_frame_time) start_streaming(camera);
    while (!is_unplugged(fd) && !is_frame_ready(camera)) usleep(POLL_INTERVAL_MICROSECONDS);
    if (is_unplugged(fd)) return fail_with_errno(ENODEV);
    return read_frame(camera, bytes, capacity);
}
