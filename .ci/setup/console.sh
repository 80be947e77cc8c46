# A real terminal for `top`, and real readers of what `graph` prints.
apt_install tmux graphviz libxml2-utils
