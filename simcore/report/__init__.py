"""A study in words, plots and a page. It is the only package that imports Matplotlib.

answers.py and wording.py write the sentences, which the terminal shows too. study_plots.py draws, in the style of
plot_style.py, and page.py puts both into report.html. tables.py has what `stability` and `compare` return.
"""
