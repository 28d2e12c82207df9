# Bash completion for tracestub and tracectl. Options, commands and whether an option takes a value
# come from the program's own --help. Where this offers nothing, Bash offers file names.

# OPTION, or OPTION= if it takes a value, one a line.
_tracestub_options() {
	"$@" --help 2>/dev/null | grep -E '^  (    |-., )?--' | sed -E 's/^ +//; s/  .*//' |
		grep -oE -- '--(\[no-\])?[a-z-]+=?' | sed -E 's/^--\[no-\](.*)/--\1\n--no-\1/'
}

_tracestub_offer() {
	mapfile -t COMPREPLY < <(compgen "${@:2}" -- "$1")
	[[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace 2>/dev/null
}

_tracestub_value() {
	local option=$1 word=$2
	case $option in
	--recorder) _tracestub_offer "$word" -W 'auto hardware translate step' ;;
	--time-travel) _tracestub_offer "$word" -W 'shuffle' ;;
	--format) _tracestub_offer "$word" -W 'pt bts' ;;
	--keep) _tracestub_offer "$word" -W 'failed all' ;;
	--memory) _tracestub_offer "$word" -W 'default full none' ;;
	--cpu) _tracestub_offer "$word" -W 'x86-64 x86-64-v2 x86-64-v3 x86-64-v4' ;;
	--gdb) _tracestub_offer "$word" -c ;;
	--to) _tracestub_offer "$word" -W 'perfetto' ;;
	--axis) _tracestub_offer "$word" -W 'time instructions' ;;
	--baud) _tracestub_offer "$word" -W '9600 19200 38400 57600 115200 230400 460800 921600' ;;
	--debug) _tracestub_offer "$word" -W 'threads remote event-loop all' ;;
	--debug-format) _tracestub_offer "$word" -W 'timestamp all none' ;;
	--disable-packet) _tracestub_offer "$word" -W 'vCont Tthread qC qfThreadInfo threads vConts T' ;;
	--allow-user) _tracestub_offer "$word" -u -W all ;;
	--attach) _tracestub_offer "$word" -W "$(cd /proc && echo [0-9]*)" ;;
	esac
}

_tracestub_complete() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local -a command=("${1/#\~\//$HOME/}") before=("${COMP_WORDS[@]:0:COMP_CWORD}")
	local options
	COMPREPLY=()

	if [[ ${1##*/} == tracectl ]]; then
		if ((COMP_CWORD == 1)) || [[ $previous == help ]]; then
			_tracestub_offer "$word" -W "--help --version $("${command[0]}" --help |
				sed -nE '/^Commands:/,/^$/s/^  ([a-z]+) .*/\1/p')"
			return
		fi
		command+=("${COMP_WORDS[1]}")
		# What follows belongs to the program that is recorded, or to GDB.
		[[ " ${before[*]} " != *' -- '* ]] || return 0
	fi
	options=$(_tracestub_options "${command[@]}")

	# Bash makes three words of --option=value.
	if [[ $word == = ]]; then
		_tracestub_value "$previous" ''
	elif [[ $previous == = ]]; then
		_tracestub_value "${COMP_WORDS[COMP_CWORD - 2]}" "$word"
	elif grep -qxF -- "$previous=" <<<"$options"; then
		_tracestub_value "$previous" "$word"
	elif [[ $word == -* ]]; then
		_tracestub_offer "$word" -W "$options"
	fi
	return 0
}

complete -o default -F _tracestub_complete tracestub tracectl
