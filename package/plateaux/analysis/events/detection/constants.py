"""The detector's constants, each with its reason. A test fails when any of them is doubled."""

# The fit

# A bin is this share of the records before it: steps 15% of their time apart stay distinct,
# and a million records make only 400 bins.
BIN_SHARE = 1 / 32
# A loss has a spike where one record is this share above both of its neighbours.
SPIKE = 0.3
# A level is held once the run has stayed there for this many bins, a third of its age.
HELD_BINS = 12
# This last share of a run is its end, which gives its final level.
FINAL_SHARE = 0.1

# The noise

# It is judged on this many bins to either side, as it changes in the course of a run.
NOISE_BINS = 24
# Neighbouring records share their noise: it takes this many to make one independent value.
CORRELATED_RECORDS = 10
# Noise strays from the fit by at most this many of its own steps; a smooth hump strays further.
WANDER = 3.0
# A steep fall hides noise that wanders slowly, so that of a loss is also inferred from its usual
# share of the level. Additive noise has no such share, so it is raised by this factor at most.
HIDDEN_NOISE = 10.0
# A fall over a given window is beyond the noise at this many standard errors.
SIGNIFICANCE = 3.0
# One whose ends were picked by looking at the run needs this many.
SIGNIFICANCE_OF_PICKED = 4.0
# At this many it is far beyond the noise, and may be small.
FAR_BEYOND = 8.0

# A transition

# It is this many times as fast as the plateau before it.
SPEED_RATIO = 4.0
# It leaves the fit above its convex minorant by this share of the fall; twice that splits a fall.
CLEARANCE = 0.15
# It closes this share of the distance to the best level, as does any fall that counts as learning.
MIN_CHANGE = 0.15
# Losses wander by more than that, so they need this share unless they are far beyond the noise.
MIN_CHANGE_OF_LOSS = 0.3
# A step counts at any size: it is far beyond the noise, and over in this share of the time so far.
STEP_WIDTH = 0.5
# A straight fall keeps this share of its mean speed, allowing for noise.
STEADY = 0.8
# The tail of a fall begins at its foot, where this share of it is left.
FOOT = 0.15
# A longer fall of a loss is timed at its cliff, if that is this many times as steep as the rest.
CLIFF = 1.5
# A fall is cut off if it has not slowed, and half of it came in this last share of the log. With no
# best level nothing says how much is left, and the share is half as large.
CUT_OFF = 0.2

# The stage that is timed

# A transition is substantial at this share of the run's largest change. Its midpoint is then
# within the middle 70% of the two together.
SUBSTANTIAL = 0.4
# What a loss does in this first share of the time up to its first transition is start-up.
OPENING = 1 / 8
# A loss is all but gone at this share of its first plateau, so no later fall is substantial.
REMNANT = 1 / 30
# Even without a plateau, it matters only down to this share of its level after the start-up.
NEGLIGIBLE = 1 / 300
# With no transition, a loss has only started up if it is done within so many records (or this share
# of a shorter log), and falls by less than this factor.
START_UP_RECORDS = 10
START_UP_SHARE = 1 / 20
START_UP_DEPTH = 10.0
# A score is solved within this share of its best level; half of that is the least that counts.
SOLVED = 0.1

# The seeds of a condition, and the conditions of a study

# They are timed at a transition if this share of those that get furthest show one.
WITNESSES = 1 / 3
# A seed has made that transition once it is this far through it. Rewards of successful seeds end
# a factor of two apart, while a loss that stops halfway is in a local minimum.
REACHED = 0.4
REACHED_BY_LOSS = 0.55
# Losses of two conditions end at the same level if they differ by less than this share.
SAME_LEVEL = 0.1
# A stage is material at this share of a run's way, and so is a shortfall of this share of a stage.
MATERIAL_SHARE = 0.2
