# Neovim, as a real client of the language server.
micromamba create -y -q -p "$TOOLS/nvim" -c conda-forge 'nvim=0.12.2' > /dev/null
mkdir -p "$TOOLS/bin"
ln -s "$TOOLS/nvim/bin/nvim" "$TOOLS/bin/nvim"
export PATH="$TOOLS/bin:$PATH"
