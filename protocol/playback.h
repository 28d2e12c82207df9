/* What the stub and tracectl agree on about playing a saved history. See doc/recording-format.md.
 */
#pragma once

enum {
	HIGHEST_CPU_LEVEL = 4,	    /* of the x86-64 psABI */
	PLAYBACK_MOST_WATCHED = 32, /* bytes; the debug registers cover no more */
};

enum playback_flag {
	PLAYBACK_TELLS_CODE = 1, /* it pauses whenever an image's code comes or goes */
	PLAYBACK_STAYS_NEAR = 2, /* it leaves out all that would take an older snapshot */
	PLAYBACK_IN_BTS = 4,
};
