/* One of the libraries that debugged.c loads. */
void plugin_entry(void (*callback)(void))
{
	callback();
}
