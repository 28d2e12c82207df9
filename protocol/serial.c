#include "protocol/serial.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"

static const struct {
	unsigned baud;
	speed_t speed;
} speeds[] = {
	{ 300, B300 },	       { 600, B600 },	      { 1200, B1200 },	     { 2400, B2400 },
	{ 4800, B4800 },       { 9600, B9600 },	      { 19200, B19200 },     { 38400, B38400 },
	{ 57600, B57600 },     { 115200, B115200 },   { 230400, B230400 },   { 460800, B460800 },
	{ 500000, B500000 },   { 576000, B576000 },   { 921600, B921600 },   { 1000000, B1000000 },
	{ 1152000, B1152000 }, { 1500000, B1500000 }, { 2000000, B2000000 }, { 2500000, B2500000 },
	{ 3000000, B3000000 }, { 3500000, B3500000 }, { 4000000, B4000000 },
};

static bool set_speed(struct termios *settings, unsigned baud)
{
	for (size_t i = 0; i < COUNT_OF(speeds); i++)
		if (speeds[i].baud == baud)
			return cfsetspeed(settings, speeds[i].speed) == 0;
	return false;
}

static int not_a_line(const char *path, struct error *error)
{
	return error_set(error, -ENOTTY,
			 "%s is not a serial line; for TCP, write :PORT or HOST:PORT", path);
}

static int make_raw(int fd, const char *path, unsigned baud, struct error *error)
{
	struct termios settings;

	if (tcgetattr(fd, &settings) < 0)
		return not_a_line(path, error);
	cfmakeraw(&settings);
	settings.c_iflag &= ~(tcflag_t)(IXOFF | IXANY);
	settings.c_cflag |= CLOCAL | CREAD;
	if (baud && !set_speed(&settings, baud))
		return error_set(error, -EINVAL,
				 "%u is not a standard baud rate, such as 9600 or 115200", baud);
	if (tcsetattr(fd, TCSANOW, &settings) < 0 || tcflush(fd, TCIFLUSH) < 0)
		return error_system(error, -errno, "cannot set up %s", path);
	return 0;
}

int serial_open(const char *path, unsigned baud, struct error *error)
{
	struct stat info;
	int fd, status;

	if (stat(path, &info) < 0)
		return error_system(error, -errno,
				    "%s is neither HOST:PORT nor a serial line that can be opened",
				    path);
	if (!S_ISCHR(info.st_mode))
		return not_a_line(path, error);
	fd = file_open(O_RDWR | O_NOCTTY | O_NONBLOCK, "%s", path);
	if (fd < 0)
		return error_system(error, fd, "cannot open %s", path);
	status = make_raw(fd, path, baud, error);
	if (status < 0)
		close(fd);
	return status < 0 ? status : fd;
}
