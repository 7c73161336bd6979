from .contours import WeiContour as WeiContour
from .contours import wei_contour as wei_contour
from .model import WeiModel as WeiModel
from .model import fit_wei as fit_wei
